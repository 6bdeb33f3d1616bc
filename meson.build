project(
  'proxfast', 'c', 'cython',
  version: run_command('tools/project.py', 'version', check: true).stdout().strip(),
  meson_version: '>=1.4',
  default_options: ['buildtype=release', 'c_std=c11'],
)

py = import('python').find_installation(pure: false)
cc = meson.get_compiler('c')
source = meson.project_source_root() / 'src'

boundscheck = get_option('boundscheck').to_string('True', 'False')
add_project_arguments(
  '-I', source,
  '-X', f'language_level=3,cdivision=True,boundscheck=@boundscheck@,wraparound=False',
  '-X', 'auto_pickle=False,binding=False,embedsignature=True',
  language: 'cython',
)

# A plain flag, because meson refuses an include directory in a venv in the checkout.
numpy_headers = run_command(
  py, '-c', 'import numpy; print(numpy.get_include())', check: true,
).stdout().strip()
add_project_arguments(
  '-I' + numpy_headers,
  '-DNPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION',
  '-DNPY_TARGET_VERSION=NPY_2_0_API_VERSION',
  # These let clamps and square roots vectorise, and change no result.
  cc.get_supported_arguments('-fno-trapping-math', '-fno-math-errno'),
  language: 'c',
)

avx2_flags = []
if host_machine.cpu_family() == 'x86_64'
  avx2_flags = (
    cc.get_argument_syntax() == 'msvc' ? ['/arch:AVX2']
    : ['-mavx2', '-mfma', '-ffp-contract=fast']
  )
  add_project_arguments('-DPROXFAST_HAS_AVX2_BUILD', language: 'c')
endif

# Leaf kernels, which are built a second time for AVX2. _simd.pyx picks at import.
leaves = ['_core', '_native/_blocks', '_native/_elementary']
modules = run_command(py, 'tools/project.py', 'modules', check: true).stdout().split()

builds = []
foreach module : modules
  builds += [[module, module, []]]
  if module in leaves and avx2_flags.length() > 0
    builds += [[module, module + '_avx2', avx2_flags]]
  endif
endforeach

fs = import('fs')
libm = cc.find_library('m', required: false)
foreach build : builds
  target = 'proxfast' / build[1]
  py.extension_module(
    fs.name(target),
    'src/proxfast' / build[0] + '.pyx',
    cython_args: ['--module-name', target.replace('/', '.')],
    c_args: build[2],
    include_directories: 'src/proxfast',
    dependencies: libm,
    subdir: fs.parent(target),
    install: true,
  )
endforeach

unshipped = run_command(py, 'tools/project.py', 'unshipped', check: true).stdout()
install_subdir(
  'src/proxfast',
  install_dir: py.get_install_dir(),
  install_tag: 'python-runtime',
  exclude_files: unshipped.strip().splitlines(),
)

project(
  'proxfast', 'c',
  version: run_command('tools/project.py', 'version', check: true).stdout().strip(),
  meson_version: '>=1.4',
  default_options: ['buildtype=release', 'c_std=c11'],
)

py = import('python').find_installation(pure: false)
cc = meson.get_compiler('c')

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

# The flags of each instruction set that has a build.
vector_flags = {}
is_msvc = cc.get_argument_syntax() == 'msvc'
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma', '-ffp-contract=fast']
  avx512 = avx2 + ['-mavx512f', '-mavx512dq', '-mavx512vl', '-mprefer-vector-width=512']
  vector_flags = {
    'avx2': is_msvc ? ['/arch:AVX2'] : avx2,
    'avx512': is_msvc ? ['/arch:AVX512'] : avx512,
  }
  add_project_arguments('-DPROXFAST_HAS_X86_BUILDS', language: 'c')
elif host_machine.cpu_family() == 'aarch64' and not is_msvc
  # Every such processor has NEON. The portable build is there to check it against.
  vector_flags = {'neon': ['-DPROXFAST_NEON', '-ffp-contract=fast']}
  add_project_arguments('-DPROXFAST_HAS_NEON_BUILD', language: 'c')
endif

# Leaf kernels, which are built again for each of those. _simd.pyx picks at import.
leaves = ['_core', '_native/_blocks', '_native/_elementary']
modules = run_command(py, 'tools/project.py', 'modules', check: true).stdout().split()

builds = []
foreach module : modules
  builds += [[module, module, []]]
  foreach instruction_set, flags : module in leaves ? vector_flags : {}
    builds += [[module, module + '_' + instruction_set, flags]]
  endforeach
endforeach

fs = import('fs')
pairs = []
c_files = []
foreach build : builds
  name = ('proxfast' / build[1]).replace('/', '.')
  pairs += [name + '=' + build[0]]
  c_files += [name + '.c']
endforeach
translator = meson.is_cross_build() ? find_program('python3', native: true) : py
# The C depends on Cython, and on the declarations that NumPy and SciPy ship.
versions = run_command(
  translator, '-c',
  'import Cython, numpy, scipy; print(Cython.__version__, numpy.__version__, scipy.__version__)',
  check: true,
).stdout().strip()
translated = custom_target(
  'Cython',
  output: c_files,
  command: [
    translator, files('tools/translate.py'), '@OUTDIR@',
    get_option('boundscheck').to_string(), versions, pairs,
  ],
  depend_files: run_command(py, 'tools/project.py', 'cython', check: true).stdout().split(),
)

libm = cc.find_library('m', required: false)
foreach index : range(builds.length())
  build = builds[index]
  target = 'proxfast' / build[1]
  py.extension_module(
    fs.name(target),
    translated[index],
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

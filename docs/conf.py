"""Sphinx's settings. The source directory is the root, so links work as on GitHub."""

import re
import shutil
from pathlib import Path

import proxfast

project = "proxfast"
release = proxfast.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md", "docs/api/*.rst"]
exclude_patterns = [".*", "build"]
myst_heading_anchors = 4
smartquotes = False

default_role = "py:obj"
autodoc_typehints = "none"
autodoc_default_options = {"members": True}
napoleon_google_docstring = False
# As parameters, attributes keep their trailing underscores and may share a line.
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = False
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"proxfast {release}"
html_static_path = ["site.css"]
html_css_files = ["site.css"]
html_copy_source = False
html_show_copyright = False


def add_contents(app, name, source):
    """Make the site's contents from the README's table of pages."""
    if name == root_doc:
        table = source[0].partition("## Documentation")[2]
        # A row in bold begins a part.
        first, *rest = re.split(r"^\| \*\*(.+)\*\* \| \|$", table, flags=re.M)
        for caption, rows in [
            ("Start", first),
            *zip(rest[::2], rest[1::2], strict=True),
        ]:
            pages = re.findall(r"^\| \[(.+?)\]\((\S+)\) \|", rows, re.M)
            entries = "".join(f"{title} <{page}>\n" for title, page in pages)
            options = f":hidden:\n:caption: {caption}\n"
            source[0] += f"\n```{{toctree}}\n{options}\n{entries}```\n"


def escape_bars(app, what, name, obj, options, lines):
    """Keep |x| in prose an absolute value: reStructuredText would substitute it."""
    code_indent = None
    for number, line in enumerate(lines):
        indent = len(line) - len(line.lstrip())
        if not line or (code_indent is not None and indent > code_indent):
            continue
        code_indent = indent if line.endswith("::") else None
        if not line.lstrip().startswith((">>>", "...")):
            lines[number] = re.sub(r"(`+.*?`+)|\|", lambda m: m[1] or r"\|", line)


def skip_sklearn(app, what, name, obj, skip, options):
    """Leave out what scikit-learn defines, whose docstrings link to its own site."""
    return (getattr(obj, "__module__", None) or "").startswith("sklearn.") or None


def add_index(app, error):
    """Serve the README as the front page."""
    if error is None and app.builder.name == "html":
        shutil.copy(Path(app.outdir, "README.html"), Path(app.outdir, "index.html"))


def setup(app):
    """Connect the hooks."""
    app.connect("source-read", add_contents)
    app.connect("autodoc-process-docstring", escape_bars, priority=400)
    app.connect("autodoc-skip-member", skip_sklearn)
    app.connect("build-finished", add_index)

"""Sphinx settings. Build the manual with ``make doc``."""

from bob_fas_cmfl import __version__

project = "bob_fas_cmfl"
release = __version__
extensions = ["sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
html_theme = "furo"
html_show_copyright = False
highlight_language = "console"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
napoleon_use_ivar = True

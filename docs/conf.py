import skbiofuse

project = "skbiofuse"
release = skbiofuse.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx.ext.mathjax"]
html_theme = "furo"
exclude_patterns = ["_build"]
myst_heading_anchors = 3
default_role = "literal"
autodoc_typehints = "none"
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator, ClassifierMixin, _MetadataRequester, _SetOutputMixin",
    "exclude-members": "shape",  # every "array of shape ..." would link to it
}
napoleon_use_ivar = True


def skip_routing(app, what, name, member, skip, options):
    """Leave out scikit-learn's generated set_*_request methods, which its own docs cover."""
    return name.endswith("_request") or None


def setup(app):
    app.connect("autodoc-skip-member", skip_routing)

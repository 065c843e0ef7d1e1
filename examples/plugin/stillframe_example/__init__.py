"""An example of each kind of stillframe plug-in. pyproject.toml lists their entry points."""

__version__ = "0.3.0"
"""A signed report names it, so it is raised with every change that can alter a verdict."""

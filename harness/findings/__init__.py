"""Build, merge, save and baseline findings, and reach a verdict."""

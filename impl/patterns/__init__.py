"""Regular expressions of other engines, with their meaning kept (spec: PAT)."""

"""Unicode data pinned by version, so that ids do not depend on the Python that runs us."""

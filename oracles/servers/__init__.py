"""Running servers as subjects: one transport for each kind."""

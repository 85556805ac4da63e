"""Say by experiment on which inputs an engine fails, where no catalogued cause says why."""

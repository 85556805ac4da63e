"""Engines: everything that can be asked for ids, behind one interface."""

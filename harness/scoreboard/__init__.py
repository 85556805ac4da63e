"""Install released engines, check each on each model, and write a static site."""

"""Turn a chat into a prompt with the model's Jinja template."""

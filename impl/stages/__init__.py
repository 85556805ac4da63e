"""The stages around the model. Each is a frozen value that can be replaced on its own."""

"""Faults in the model stage: BPE, Unigram and WordPiece."""

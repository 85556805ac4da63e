"""The inputs that engines are tested on: sweeps, Hypothesis strategies and their parts."""

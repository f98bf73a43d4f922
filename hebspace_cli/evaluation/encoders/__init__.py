"""The Hebrew encoder benchmarks of the HalleluBERT paper: BMC, NEMO and SMCD."""

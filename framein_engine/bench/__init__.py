"""`framein bench`: our times and memory beside those of the recipes that we compare with."""

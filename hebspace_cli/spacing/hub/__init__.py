"""Models from the hub: token classifiers, NER and the judge."""

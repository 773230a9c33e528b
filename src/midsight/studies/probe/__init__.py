"""Does the model know where the gold is? A linear probe on each layer, beside the answers."""

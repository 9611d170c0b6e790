"""What is done to linked packages to make them a layer. A change here remakes every layer."""

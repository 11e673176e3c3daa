"""`upslope live`: the training loop, with a behaviour in the place of a curriculum and no resets."""

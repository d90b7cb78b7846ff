# Settings for every network. Keys: accelerator, max_epochs, patience, batch_size, and those of
# Lightning's Trainer.
{}

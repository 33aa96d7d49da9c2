"""Read EMG recordings and find their stimuli. No header's name or birth date leaves a reader."""

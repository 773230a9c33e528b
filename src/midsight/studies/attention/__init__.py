"""Where the last token attends: by slot, layer and head, before and after calibration."""

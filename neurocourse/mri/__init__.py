"""MRI: de-identification, ratio images in MNI space, and voxelwise group maps."""

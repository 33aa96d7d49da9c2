"""MEG: from FIF files to window means, and from those to group differences and a classifier."""

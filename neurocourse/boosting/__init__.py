"""AdaBoost on stumps, validated by nested cross-validation and a permutation test."""

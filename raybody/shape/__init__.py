"""Body shape from a silhouette."""

package storage

// WriteRepoConfig replaces the list of directories in a repo's storage.json.
func WriteRepoConfig(repo string, dirs []string) error { return writeRepoConfig(repo, dirs) }

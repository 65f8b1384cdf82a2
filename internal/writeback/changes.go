package writeback

// Changes is the set of records that have changed since they were last taken for a write. A record that is added and
// removed again leaves no entry, so the set stays bounded while storage hangs. The value is true for an added record.
type Changes[K comparable] map[K]bool

// Set notes that a record was added or updated.
func (c Changes[K]) Set(key K, added bool) {
	if _, known := c[key]; !known {
		c[key] = added
	}
}

// Remove notes that a record was removed.
func (c Changes[K]) Remove(key K) {
	if added := c[key]; added {
		delete(c, key)
	} else {
		c[key] = false
	}
}

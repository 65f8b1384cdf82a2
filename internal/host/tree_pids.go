package host

// PIDs lists the processes in the tree, as of the last call of [Children.Suspended].
func (c *Children) PIDs() (pids []int32) {
	c.treeMu.Lock()
	defer c.treeMu.Unlock()
	for member := range c.tree {
		pids = append(pids, member.PID)
	}
	return pids
}

// Members lists the pids for which [Follower.Includes] is true. The caller must not change them.
func (f *Follower) Members() []int32 {
	if members := f.members.Load(); members != nil {
		return *members
	}
	return nil
}

package conf

const borrowKey = "tony.application.borrow"

// checkBorrowing refuses what cannot run in another job's containers.
func (j Job) checkBorrowing(v *values) {
	if j.Borrow == "" {
		return
	}
	if j.Scheduling.Layout != "" {
		v.warn(layoutKey, "has no effect on a borrowing job, which runs wherever the lender's containers are")
	}
	for _, r := range j.Roles {
		if r.IsColocated() || r.LendMB > 0 {
			v.reject(borrowKey, "a borrowing job has no containers of its own to share or lend; remove colocate-with and lend-memory from "+r.Name)
		}
		if r.Placement != nil || r.NodeLabel != "" {
			v.warn(borrowKey, "runs "+r.Name+" wherever the lender's containers are, so its node-label and placement-spec have no effect")
		}
	}
}

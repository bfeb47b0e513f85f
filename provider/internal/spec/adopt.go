package spec

// AdoptByName names a node group or a Fargate profile to take over.
type AdoptByName struct {
	// Its name in AWS; for a self-managed group, that of the Auto Scaling group. A change is refused.
	Name string `json:"name" min:"1" max:"255"`
}

// Description is for the schema.
func (AdoptByName) Description() string {
	return "A node group or a Fargate profile that exists already, to take over as it is."
}

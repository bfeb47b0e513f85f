package spec

// ManifestContent is Kubernetes objects, and their fate.
type ManifestContent struct {
	// The objects. One that is dropped is deleted. They are secret if one is a Secret. Give either this or yaml. It is
	// required without yaml. A change is applied in place, to the objects that it touches.
	Objects []map[string]any `json:"objects,omitempty" is:"identity,documents"`
	// The objects as YAML documents, or as JSON. One that is dropped is deleted. The text is secret if one is a Secret.
	// It is required without objects. A change is applied in place, to the objects that it touches.
	Yaml string `json:"yaml,omitempty" is:"identity,documents"`
	// What becomes of the objects when the whole manifest is removed. A change replaces nothing.
	OnRemove OnRemove `json:"onRemove,omitempty" default:"delete"`
	ManifestPolicy
}

// ManifestPolicy is what a manifest does about an edit that cannot simply be applied.
type ManifestPolicy struct {
	// What to do about an edit of a field that Kubernetes cannot change in place. A change replaces nothing.
	OnImmutableChange OnImmutableChange `json:"onImmutableChange,omitempty" default:"refuse"`
	// What to do when an object that is written lists a field that another manager has set to another value. A change
	// replaces nothing.
	OnConflict OnConflict `json:"onConflict,omitempty" default:"force"`
}

// OnImmutableChange is what becomes of an edit that Kubernetes cannot make in place.
type OnImmutableChange string

// The choices.
const (
	ImmutableRefuse   OnImmutableChange = "refuse"
	ImmutableRecreate OnImmutableChange = "recreate"
)

// Values is for the schema.
func (OnImmutableChange) Values() []string { return []string{"refuse", "recreate"} }

// Description is for the schema.
func (OnImmutableChange) Description() string {
	return "`refuse` fails in preview. `recreate` deletes the object and makes it again, " +
		"unless it holds data, is a custom resource or was there before."
}

// OnConflict is what becomes of a field that another manager holds.
type OnConflict string

// The choices.
const (
	ConflictForce  OnConflict = "force"
	ConflictRefuse OnConflict = "refuse"
)

// Values is for the schema.
func (OnConflict) Values() []string { return []string{"force", "refuse"} }

// Description is for the schema.
func (OnConflict) Description() string {
	return "`force` takes the field, with a warning in preview. `refuse` fails in preview."
}

// ClusterManifest is an entry of a Cluster's manifests.
type ClusterManifest struct {
	ManifestContent
	// When the objects are applied. A change replaces nothing.
	Phase Phase `json:"phase,omitempty" is:"plain" default:"afterCompute"`
	// Add-ons that must be there first, such as for their CRDs. Defaults to none. A change replaces nothing.
	AfterAddons []string `json:"afterAddons,omitempty" is:"set,plain"`
	// Set it to true to have the ready barrier also wait until the objects are ready. Defaults to false. A change makes
	// the barrier check again.
	Wait bool `json:"wait,omitempty"`
}

// Description is for the schema.
func (ClusterManifest) Description() string {
	return "Kubernetes objects of a Cluster, applied server-side."
}

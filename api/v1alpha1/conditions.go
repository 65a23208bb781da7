package v1alpha1

// The types of the conditions that the controller works out.
const (
	// ConditionApplied is true when the spec has a plan, its objects exist, and
	// the agent has it in force.
	ConditionApplied = "Applied"
	// ConditionReady is true when the counts are the desired ones too, and every
	// version is available.
	ConditionReady = "Ready"
	// ConditionStalled is true when the PolyPod needs a person.
	ConditionStalled = "Stalled"
	// ConditionAvailable is true when every user of a set is served. A set has this,
	// Releasable, Replacing, Ready and Stalled.
	ConditionAvailable = "Available"
	// ConditionReleasable is true when a set's budget has room for the next release
	// of each version, with all the users and tenants of its spec.
	ConditionReleasable = "Releasable"
	// ConditionReplacing is true while one of a set's replicas waits for its successor.
	ConditionReplacing = "Replacing"
)

// The types of the agent's conditions, which the controller copies. Package agentpb
// has their reasons.
const (
	ConditionAnchored   = "Anchored"
	ConditionPlaced     = "Placed"
	ConditionDeferred   = "Deferred"
	ConditionOverBudget = "OverBudget"
	ConditionOOMKilled  = "OOMKilled"
	// ConditionAwaitingNRI is only in status.report, and only while it is true.
	ConditionAwaitingNRI = "AwaitingNRI"
)

// The reasons of Applied, Ready and Stalled when all is well.
const (
	ReasonInForce    = "InForce"
	ReasonRunning    = "Running"
	ReasonNotStalled = "NotStalled"
)

// The reasons for being Stalled, and so not Ready.
const (
	ReasonInvalidSpec              = "InvalidSpec"
	ReasonInfeasible               = "Infeasible"
	ReasonRejected                 = "Rejected"
	ReasonHandoverRefused          = "HandoverRefused"
	ReasonHandoverTimeout          = "HandoverTimeout"
	ReasonProgressDeadlineExceeded = "ProgressDeadlineExceeded"
)

// The other reasons for not being Ready. During an Order the reason is its
// Phase, and the reason of the agent's own Ready condition is passed on.
const (
	ReasonStarting       = "Starting"
	ReasonRebuilding     = "Rebuilding"
	ReasonAnchorNotReady = "AnchorNotReady"
	ReasonWaitingForNode = "WaitingForNode"
	ReasonNodeSilent     = "NodeSilent"
	ReasonNodeProblem    = "NodeProblem"
	ReasonPending        = "Pending"
	ReasonPaused         = "Paused"
	ReasonBetweenSteps   = "BetweenSteps"
	ReasonMemberNotReady = "MemberNotReady"
)

// The reasons that only a set has.
const (
	// ReasonServing is that of Available when all is well.
	ReasonServing = "Serving"
	// ReasonGatewayAPIMissing is for being Stalled: the kind of route is not installed.
	ReasonGatewayAPIMissing = "GatewayAPIMissing"
	ReasonRouteNotAccepted  = "RouteNotAccepted"
	// ReasonRouteRefused is for being Stalled: a route or a Service cannot be weighed safely.
	ReasonRouteRefused = "RouteRefused"
	// ReasonRouteConflict is for being Stalled: another set's route has the same requests.
	ReasonRouteConflict    = "RouteConflict"
	ReasonScaling          = "Scaling"
	ReasonScaledToZero     = "ScaledToZero"
	ReasonReplicaNotReady  = "ReplicaNotReady"
	ReasonWaitingForWindow = "WaitingForWindow"
	// ReasonCheckFailed is for being Stalled by a revision that has failed a check,
	// and ReasonRolledBack for the same once its users have moved back.
	ReasonCheckFailed = "CheckFailed"
	ReasonRolledBack  = "RolledBack"
	// ReasonPrometheusMissing is for being Stalled: there are metrics, and nobody to ask.
	ReasonPrometheusMissing = "PrometheusMissing"
	// ReasonReleaseFits and ReasonNoRoomForRelease are those of Releasable. The second is a Warning Event too.
	ReasonReleaseFits      = "ReleaseFits"
	ReasonNoRoomForRelease = "NoRoomForRelease"
	// ReasonNeedsMoreRoom is for a measured set whose next release depends on what its nodes have free.
	ReasonNeedsMoreRoom = "NeedsMoreRoom"
	ReasonNotMeasured   = "NotMeasured"
)

// ReasonResizing is why a set is not Ready while its replicas take up a new budget in place.
const ReasonResizing = "Resizing"

// The reasons of Replacing. While it is true, each is also one for not being Ready.
const (
	ReasonNothingToReplace = "NothingToReplace"
	ReasonNodeLost         = "NodeLost"
	ReasonLagging          = "Lagging"
	ReasonDisrupted        = "Disrupted"
	ReasonPodStopping      = "PodStopping"
	ReasonEvicted          = "Evicted"
	ReasonNewBudget        = "NewBudget"
	ReasonNewSizing        = "NewSizing"
	ReasonCannotResize     = "CannotResize"
	ReasonNewAnchor        = "NewAnchor"
	ReasonMemoryKept       = "MemoryKept"
	ReasonSharedNode       = "SharedNode"
	ReasonUnschedulable    = "Unschedulable"
	ReasonUnplaced         = "Unplaced"
	// ReasonNoRoomForSuccessor takes the place of any of those, and is a Warning Event too.
	ReasonNoRoomForSuccessor = "NoRoomForSuccessor"
)

// The reasons of Events. Becoming Stalled is a Warning Event too, with the
// condition's reason.
const (
	EventScheduled     = "Scheduled"
	EventRebuilding    = "Rebuilding"
	EventRestored      = "Restored"
	EventUsersSet      = "UsersSet"
	EventStepBegun     = "StepBegun"
	EventStepCommitted = "StepCommitted"
	EventStepAborted   = "StepAborted"
	// EventHistoryNotKept is a Warning, for a set whose ControllerRevision has been rejected.
	EventHistoryNotKept = "HistoryNotKept"
	// EventAnchorsUnprotected is a Warning, for a set whose anchors' PodDisruptionBudget has been rejected.
	EventAnchorsUnprotected = "AnchorsUnprotected"
	// EventAdopted is for an object that had the resource's labels, a name that it wants, and no owner.
	EventAdopted = "Adopted"
	// EventStepClosedByHand is for a step that someone closed at the agent.
	EventStepClosedByHand = "StepClosedByHand"
	// EventMemberCannotRun is a Warning that precedes a rebuild.
	EventMemberCannotRun = "MemberCannotRun"
	// EventOOMKilled is a Warning.
	EventOOMKilled = "OOMKilled"
	// EventUnsuitableTemplate is a Warning, about a field that does not work as in a Deployment.
	EventUnsuitableTemplate = "UnsuitableTemplate"
	// EventServiceTooWide is a Warning, about a Service that selects an anchor, or a version with no users.
	EventServiceTooWide = "ServiceTooWide"
)

// The reasons of the Events that only a set has.
const (
	// EventSelectorRepaired is a Warning: a Service has lost the set's key, and the webhook did not keep it.
	EventSelectorRepaired = "SelectorRepaired"
	EventRevisionAdded    = "RevisionAdded"
	EventRevisionStopped  = "RevisionStopped"
	EventReplicaCreated   = "ReplicaCreated"
	EventReplicaJoined    = "ReplicaJoined"
	// EventReplicaLeaving is a Warning if the replica could not follow the others, or has lost its node.
	EventReplicaLeaving = "ReplicaLeaving"
	// EventRestarting is for a revision that has kept its memory.
	EventRestarting = "Restarting"
	// EventUtilizationTarget is a Warning, about a HorizontalPodAutoscaler that cannot work.
	EventUtilizationTarget = "UtilizationTarget"
	// EventCheckPassed is for a check that had metrics, or was promoted.
	EventCheckPassed = "CheckPassed"
	EventStepUndone  = "StepUndone"
	EventRetrying    = "Retrying"
)

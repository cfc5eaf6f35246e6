package yarnrpc

import (
	"math"

	"tony/conf"
	"tony/internal/pb"
)

// partitionKey is the node attribute under which a constraint names a node label.
const partitionKey = "yarn_node_partition/"

// PlacedAsk asks for containers under a placement constraint. Some schedulers add such asks up
// where others replace them, so send each once, under an id of its own.
type PlacedAsk struct {
	Ask
	// Tags mark the containers, for constraints to refer to.
	Tags []string
	// Placement may be nil. If it joins several constraints, the label is ignored.
	Placement *conf.Placement
}

func (a PlacedAsk) proto() *pb.SchedulingRequest {
	var constraint *pb.PlacementConstraint
	if a.Placement != nil {
		constraint = constraintProto(*a.Placement)
	} else if a.Label != "" {
		constraint = constraintProto(conf.Placement{Scope: "node", Min: 1, Max: math.MaxInt32})
	}
	if simple := constraint.GetSimpleConstraint(); simple != nil && a.Label != "" {
		simple.TargetExpressions = append(simple.TargetExpressions, target(pb.PlacementConstraintTarget_NODE_ATTRIBUTE, partitionKey, a.Label))
	}
	return &pb.SchedulingRequest{
		AllocationRequestId: &a.ID,
		Priority:            &pb.Priority{Priority: new(int32(askPriority))},
		ExecutionType:       guaranteed(),
		AllocationTags:      a.Tags,
		ResourceSizing:      &pb.ResourceSizing{NumAllocations: new(int32(a.Count)), Resources: a.Resources.proto()},
		PlacementConstraint: constraint,
	}
}

func target(kind pb.PlacementConstraintTarget_TargetType, key string, values ...string) *pb.PlacementConstraintTarget {
	return &pb.PlacementConstraintTarget{TargetType: &kind, TargetKey: &key, TargetValues: values}
}

func constraintProto(p conf.Placement) *pb.PlacementConstraint {
	join := func(kind pb.CompositePlacementConstraint_CompositeType, parts []conf.Placement) *pb.PlacementConstraint {
		return &pb.PlacementConstraint{CompositeConstraint: &pb.CompositePlacementConstraint{CompositeType: &kind, ChildConstraints: convert(parts, constraintProto)}}
	}
	simple := &pb.SimplePlacementConstraint{Scope: &p.Scope, MinCardinality: new(int32(p.Min)), MaxCardinality: new(int32(p.Max))}
	switch {
	case len(p.All) > 0:
		return join(pb.CompositePlacementConstraint_AND, p.All)
	case len(p.Any) > 0:
		return join(pb.CompositePlacementConstraint_OR, p.Any)
	case p.Attribute != "":
		simple.MinCardinality, simple.MaxCardinality, simple.AttributeOpCode = new(int32(-1)), new(int32(-1)), pb.NodeAttributeOpCode_EQ.Enum()
		if p.Negated {
			simple.AttributeOpCode = pb.NodeAttributeOpCode_NE.Enum()
		}
		simple.TargetExpressions = append(simple.TargetExpressions, target(pb.PlacementConstraintTarget_NODE_ATTRIBUTE, p.Attribute, p.Values...))
	}
	for _, tag := range p.Tags {
		simple.TargetExpressions = append(simple.TargetExpressions, target(pb.PlacementConstraintTarget_ALLOCATION_TAG, tag.Namespace, tag.Name))
	}
	return &pb.PlacementConstraint{SimpleConstraint: simple}
}

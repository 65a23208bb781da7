---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: polypods.polypod.io
spec:
  group: polypod.io
  names:
    kind: PolyPod
    listKind: PolyPodList
    plural: polypods
    shortNames:
    - pp
    singular: polypod
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: State
      type: string
    - jsonPath: .status.users
      name: Users
      type: string
    - jsonPath: .status.slots
      name: Slots
      type: integer
    - jsonPath: .status.node
      name: Node
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: PolyPod keeps the versions of one application on one node, in
          one budget.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec is the desired state of a PolyPod.
            properties:
              anchor:
                description: |-
                  Anchor has the scheduling constraints of the anchor Pod, which reserves the
                  budget on a node. All versions run on that node. A change takes effect when
                  the anchor is next created.
                properties:
                  affinity:
                    description: Affinity is the anchor's, as in any Pod.
                    properties:
                      nodeAffinity:
                        description: Describes node affinity scheduling rules for
                          the pod.
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: |-
                              The scheduler will prefer to schedule pods to nodes that satisfy
                              the affinity expressions specified by this field, but it may choose
                              a node that violates one or more of the expressions. The node that is
                              most preferred is the one with the greatest sum of weights, i.e.
                              for each node that meets all of the scheduling requirements (resource
                              request, requiredDuringScheduling affinity expressions, etc.),
                              compute a sum by iterating through the elements of this field and adding
                              "weight" to the sum if the node matches the corresponding matchExpressions; the
                              node(s) with the highest sum are the most preferred.
                            items:
                              description: |-
                                An empty preferred scheduling term matches all objects with implicit weight 0
                                (i.e. it's a no-op). A null preferred scheduling term matches no objects (i.e. is also a no-op).
                              properties:
                                preference:
                                  description: A node selector term, associated with
                                    the corresponding weight.
                                  properties:
                                    matchExpressions:
                                      description: A list of node selector requirements
                                        by node's labels.
                                      items:
                                        description: |-
                                          A node selector requirement is a selector that contains values, a key, and an operator
                                          that relates the key and values.
                                        properties:
                                          key:
                                            description: The label key that the selector
                                              applies to.
                                            type: string
                                          operator:
                                            description: |-
                                              Represents a key's relationship to a set of values.
                                              Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                            type: string
                                          values:
                                            description: |-
                                              An array of string values. If the operator is In or NotIn,
                                              the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                              the values array must be empty. If the operator is Gt or Lt, the values
                                              array must have a single element, which will be interpreted as an integer.
                                              This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    matchFields:
                                      description: A list of node selector requirements
                                        by node's fields.
                                      items:
                                        description: |-
                                          A node selector requirement is a selector that contains values, a key, and an operator
                                          that relates the key and values.
                                        properties:
                                          key:
                                            description: The label key that the selector
                                              applies to.
                                            type: string
                                          operator:
                                            description: |-
                                              Represents a key's relationship to a set of values.
                                              Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                            type: string
                                          values:
                                            description: |-
                                              An array of string values. If the operator is In or NotIn,
                                              the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                              the values array must be empty. If the operator is Gt or Lt, the values
                                              array must have a single element, which will be interpreted as an integer.
                                              This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                  type: object
                                  x-kubernetes-map-type: atomic
                                weight:
                                  description: Weight associated with matching the
                                    corresponding nodeSelectorTerm, in the range 1-100.
                                  format: int32
                                  type: integer
                              required:
                              - preference
                              - weight
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: |-
                              If the affinity requirements specified by this field are not met at
                              scheduling time, the pod will not be scheduled onto the node.
                              If the affinity requirements specified by this field cease to be met
                              at some point during pod execution (e.g. due to an update), the system
                              may or may not try to eventually evict the pod from its node.
                            properties:
                              nodeSelectorTerms:
                                description: Required. A list of node selector terms.
                                  The terms are ORed.
                                items:
                                  description: |-
                                    A null or empty node selector term matches no objects. The requirements of
                                    them are ANDed.
                                    The TopologySelectorTerm type implements a subset of the NodeSelectorTerm.
                                  properties:
                                    matchExpressions:
                                      description: A list of node selector requirements
                                        by node's labels.
                                      items:
                                        description: |-
                                          A node selector requirement is a selector that contains values, a key, and an operator
                                          that relates the key and values.
                                        properties:
                                          key:
                                            description: The label key that the selector
                                              applies to.
                                            type: string
                                          operator:
                                            description: |-
                                              Represents a key's relationship to a set of values.
                                              Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                            type: string
                                          values:
                                            description: |-
                                              An array of string values. If the operator is In or NotIn,
                                              the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                              the values array must be empty. If the operator is Gt or Lt, the values
                                              array must have a single element, which will be interpreted as an integer.
                                              This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    matchFields:
                                      description: A list of node selector requirements
                                        by node's fields.
                                      items:
                                        description: |-
                                          A node selector requirement is a selector that contains values, a key, and an operator
                                          that relates the key and values.
                                        properties:
                                          key:
                                            description: The label key that the selector
                                              applies to.
                                            type: string
                                          operator:
                                            description: |-
                                              Represents a key's relationship to a set of values.
                                              Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                            type: string
                                          values:
                                            description: |-
                                              An array of string values. If the operator is In or NotIn,
                                              the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                              the values array must be empty. If the operator is Gt or Lt, the values
                                              array must have a single element, which will be interpreted as an integer.
                                              This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                  type: object
                                  x-kubernetes-map-type: atomic
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - nodeSelectorTerms
                            type: object
                            x-kubernetes-map-type: atomic
                        type: object
                      podAffinity:
                        description: Describes pod affinity scheduling rules (e.g.
                          co-locate this pod in the same node, zone, etc. as some
                          other pod(s)).
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: |-
                              The scheduler will prefer to schedule pods to nodes that satisfy
                              the affinity expressions specified by this field, but it may choose
                              a node that violates one or more of the expressions. The node that is
                              most preferred is the one with the greatest sum of weights, i.e.
                              for each node that meets all of the scheduling requirements (resource
                              request, requiredDuringScheduling affinity expressions, etc.),
                              compute a sum by iterating through the elements of this field and adding
                              "weight" to the sum if the node has pods which matches the corresponding podAffinityTerm; the
                              node(s) with the highest sum are the most preferred.
                            items:
                              description: The weights of all of the matched WeightedPodAffinityTerm
                                fields are added per-node to find the most preferred
                                node(s)
                              properties:
                                podAffinityTerm:
                                  description: Required. A pod affinity term, associated
                                    with the corresponding weight.
                                  properties:
                                    labelSelector:
                                      description: |-
                                        A label query over a set of resources, in this case pods.
                                        If it's null, this PodAffinityTerm matches with no Pods.
                                      properties:
                                        matchExpressions:
                                          description: matchExpressions is a list
                                            of label selector requirements. The requirements
                                            are ANDed.
                                          items:
                                            description: |-
                                              A label selector requirement is a selector that contains values, a key, and an operator that
                                              relates the key and values.
                                            properties:
                                              key:
                                                description: key is the label key
                                                  that the selector applies to.
                                                type: string
                                              operator:
                                                description: |-
                                                  operator represents a key's relationship to a set of values.
                                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                                type: string
                                              values:
                                                description: |-
                                                  values is an array of string values. If the operator is In or NotIn,
                                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                                  the values array must be empty. This array is replaced during a strategic
                                                  merge patch.
                                                items:
                                                  type: string
                                                type: array
                                                x-kubernetes-list-type: atomic
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                          x-kubernetes-list-type: atomic
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          description: |-
                                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                                          type: object
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    matchLabelKeys:
                                      description: |-
                                        MatchLabelKeys is a set of pod label keys to select which pods will
                                        be taken into consideration. The keys are used to lookup values from the
                                        incoming pod labels, those key-value labels are merged with `labelSelector` as `key in (value)`
                                        to select the group of existing pods which pods will be taken into consideration
                                        for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming
                                        pod labels will be ignored. The default value is empty.
                                        The same key is forbidden to exist in both matchLabelKeys and labelSelector.
                                        Also, matchLabelKeys cannot be set when labelSelector isn't set.
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    mismatchLabelKeys:
                                      description: |-
                                        MismatchLabelKeys is a set of pod label keys to select which pods will
                                        be taken into consideration. The keys are used to lookup values from the
                                        incoming pod labels, those key-value labels are merged with `labelSelector` as `key notin (value)`
                                        to select the group of existing pods which pods will be taken into consideration
                                        for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming
                                        pod labels will be ignored. The default value is empty.
                                        The same key is forbidden to exist in both mismatchLabelKeys and labelSelector.
                                        Also, mismatchLabelKeys cannot be set when labelSelector isn't set.
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    namespaceSelector:
                                      description: |-
                                        A label query over the set of namespaces that the term applies to.
                                        The term is applied to the union of the namespaces selected by this field
                                        and the ones listed in the namespaces field.
                                        null selector and null or empty namespaces list means "this pod's namespace".
                                        An empty selector ({}) matches all namespaces.
                                      properties:
                                        matchExpressions:
                                          description: matchExpressions is a list
                                            of label selector requirements. The requirements
                                            are ANDed.
                                          items:
                                            description: |-
                                              A label selector requirement is a selector that contains values, a key, and an operator that
                                              relates the key and values.
                                            properties:
                                              key:
                                                description: key is the label key
                                                  that the selector applies to.
                                                type: string
                                              operator:
                                                description: |-
                                                  operator represents a key's relationship to a set of values.
                                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                                type: string
                                              values:
                                                description: |-
                                                  values is an array of string values. If the operator is In or NotIn,
                                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                                  the values array must be empty. This array is replaced during a strategic
                                                  merge patch.
                                                items:
                                                  type: string
                                                type: array
                                                x-kubernetes-list-type: atomic
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                          x-kubernetes-list-type: atomic
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          description: |-
                                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                                          type: object
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    namespaces:
                                      description: |-
                                        namespaces specifies a static list of namespace names that the term applies to.
                                        The term is applied to the union of the namespaces listed in this field
                                        and the ones selected by namespaceSelector.
                                        null or empty namespaces list and null namespaceSelector means "this pod's namespace".
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    topologyKey:
                                      description: |-
                                        This pod should be co-located (affinity) or not co-located (anti-affinity) with the pods matching
                                        the labelSelector in the specified namespaces, where co-located is defined as running on a node
                                        whose value of the label with key topologyKey matches that of any node on which any of the
                                        selected pods is running.
                                        Empty topologyKey is not allowed.
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                weight:
                                  description: |-
                                    weight associated with matching the corresponding podAffinityTerm,
                                    in the range 1-100.
                                  format: int32
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: |-
                              If the affinity requirements specified by this field are not met at
                              scheduling time, the pod will not be scheduled onto the node.
                              If the affinity requirements specified by this field cease to be met
                              at some point during pod execution (e.g. due to a pod label update), the
                              system may or may not try to eventually evict the pod from its node.
                              When there are multiple elements, the lists of nodes corresponding to each
                              podAffinityTerm are intersected, i.e. all terms must be satisfied.
                            items:
                              description: |-
                                Defines a set of pods (namely those matching the labelSelector
                                relative to the given namespace(s)) that this pod should be
                                co-located (affinity) or not co-located (anti-affinity) with,
                                where co-located is defined as running on a node whose value of
                                the label with key <topologyKey> matches that of any node on which
                                a pod of the set of pods is running
                              properties:
                                labelSelector:
                                  description: |-
                                    A label query over a set of resources, in this case pods.
                                    If it's null, this PodAffinityTerm matches with no Pods.
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label
                                        selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: |-
                                          A label selector requirement is a selector that contains values, a key, and an operator that
                                          relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that
                                              the selector applies to.
                                            type: string
                                          operator:
                                            description: |-
                                              operator represents a key's relationship to a set of values.
                                              Valid operators are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: |-
                                              values is an array of string values. If the operator is In or NotIn,
                                              the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                              the values array must be empty. This array is replaced during a strategic
                                              merge patch.
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: |-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                        map is equivalent to an element of matchExpressions, whose key field is "key", the
                                        operator is "In", and the values array contains only "value". The requirements are ANDed.
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                                matchLabelKeys:
                                  description: |-
                                    MatchLabelKeys is a set of pod label keys to select which pods will
                                    be taken into consideration. The keys are used to lookup values from the
                                    incoming pod labels, those key-value labels are merged with `labelSelector` as `key in (value)`
                                    to select the group of existing pods which pods will be taken into consideration
                                    for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming
                                    pod labels will be ignored. The default value is empty.
                                    The same key is forbidden to exist in both matchLabelKeys and labelSelector.
                                    Also, matchLabelKeys cannot be set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                mismatchLabelKeys:
                                  description: |-
                                    MismatchLabelKeys is a set of pod label keys to select which pods will
                                    be taken into consideration. The keys are used to lookup values from the
                                    incoming pod labels, those key-value labels are merged with `labelSelector` as `key notin (value)`
                                    to select the group of existing pods which pods will be taken into consideration
                                    for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming
                                    pod labels will be ignored. The default value is empty.
                                    The same key is forbidden to exist in both mismatchLabelKeys and labelSelector.
                                    Also, mismatchLabelKeys cannot be set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                namespaceSelector:
                                  description: |-
                                    A label query over the set of namespaces that the term applies to.
                                    The term is applied to the union of the namespaces selected by this field
                                    and the ones listed in the namespaces field.
                                    null selector and null or empty namespaces list means "this pod's namespace".
                                    An empty selector ({}) matches all namespaces.
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label
                                        selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: |-
                                          A label selector requirement is a selector that contains values, a key, and an operator that
                                          relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that
                                              the selector applies to.
                                            type: string
                                          operator:
                                            description: |-
                                              operator represents a key's relationship to a set of values.
                                              Valid operators are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: |-
                                              values is an array of string values. If the operator is In or NotIn,
                                              the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                              the values array must be empty. This array is replaced during a strategic
                                              merge patch.
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: |-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                        map is equivalent to an element of matchExpressions, whose key field is "key", the
                                        operator is "In", and the values array contains only "value". The requirements are ANDed.
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                                namespaces:
                                  description: |-
                                    namespaces specifies a static list of namespace names that the term applies to.
                                    The term is applied to the union of the namespaces listed in this field
                                    and the ones selected by namespaceSelector.
                                    null or empty namespaces list and null namespaceSelector means "this pod's namespace".
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                topologyKey:
                                  description: |-
                                    This pod should be co-located (affinity) or not co-located (anti-affinity) with the pods matching
                                    the labelSelector in the specified namespaces, where co-located is defined as running on a node
                                    whose value of the label with key topologyKey matches that of any node on which any of the
                                    selected pods is running.
                                    Empty topologyKey is not allowed.
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                        type: object
                      podAntiAffinity:
                        description: Describes pod anti-affinity scheduling rules
                          (e.g. avoid putting this pod in the same node, zone, etc.
                          as some other pod(s)).
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: |-
                              The scheduler will prefer to schedule pods to nodes that satisfy
                              the anti-affinity expressions specified by this field, but it may choose
                              a node that violates one or more of the expressions. The node that is
                              most preferred is the one with the greatest sum of weights, i.e.
                              for each node that meets all of the scheduling requirements (resource
                              request, requiredDuringScheduling anti-affinity expressions, etc.),
                              compute a sum by iterating through the elements of this field and subtracting
                              "weight" from the sum if the node has pods which matches the corresponding podAffinityTerm; the
                              node(s) with the highest sum are the most preferred.
                            items:
                              description: The weights of all of the matched WeightedPodAffinityTerm
                                fields are added per-node to find the most preferred
                                node(s)
                              properties:
                                podAffinityTerm:
                                  description: Required. A pod affinity term, associated
                                    with the corresponding weight.
                                  properties:
                                    labelSelector:
                                      description: |-
                                        A label query over a set of resources, in this case pods.
                                        If it's null, this PodAffinityTerm matches with no Pods.
                                      properties:
                                        matchExpressions:
                                          description: matchExpressions is a list
                                            of label selector requirements. The requirements
                                            are ANDed.
                                          items:
                                            description: |-
                                              A label selector requirement is a selector that contains values, a key, and an operator that
                                              relates the key and values.
                                            properties:
                                              key:
                                                description: key is the label key
                                                  that the selector applies to.
                                                type: string
                                              operator:
                                                description: |-
                                                  operator represents a key's relationship to a set of values.
                                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                                type: string
                                              values:
                                                description: |-
                                                  values is an array of string values. If the operator is In or NotIn,
                                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                                  the values array must be empty. This array is replaced during a strategic
                                                  merge patch.
                                                items:
                                                  type: string
                                                type: array
                                                x-kubernetes-list-type: atomic
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                          x-kubernetes-list-type: atomic
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          description: |-
                                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                                          type: object
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    matchLabelKeys:
                                      description: |-
                                        MatchLabelKeys is a set of pod label keys to select which pods will
                                        be taken into consideration. The keys are used to lookup values from the
                                        incoming pod labels, those key-value labels are merged with `labelSelector` as `key in (value)`
                                        to select the group of existing pods which pods will be taken into consideration
                                        for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming
                                        pod labels will be ignored. The default value is empty.
                                        The same key is forbidden to exist in both matchLabelKeys and labelSelector.
                                        Also, matchLabelKeys cannot be set when labelSelector isn't set.
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    mismatchLabelKeys:
                                      description: |-
                                        MismatchLabelKeys is a set of pod label keys to select which pods will
                                        be taken into consideration. The keys are used to lookup values from the
                                        incoming pod labels, those key-value labels are merged with `labelSelector` as `key notin (value)`
                                        to select the group of existing pods which pods will be taken into consideration
                                        for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming
                                        pod labels will be ignored. The default value is empty.
                                        The same key is forbidden to exist in both mismatchLabelKeys and labelSelector.
                                        Also, mismatchLabelKeys cannot be set when labelSelector isn't set.
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    namespaceSelector:
                                      description: |-
                                        A label query over the set of namespaces that the term applies to.
                                        The term is applied to the union of the namespaces selected by this field
                                        and the ones listed in the namespaces field.
                                        null selector and null or empty namespaces list means "this pod's namespace".
                                        An empty selector ({}) matches all namespaces.
                                      properties:
                                        matchExpressions:
                                          description: matchExpressions is a list
                                            of label selector requirements. The requirements
                                            are ANDed.
                                          items:
                                            description: |-
                                              A label selector requirement is a selector that contains values, a key, and an operator that
                                              relates the key and values.
                                            properties:
                                              key:
                                                description: key is the label key
                                                  that the selector applies to.
                                                type: string
                                              operator:
                                                description: |-
                                                  operator represents a key's relationship to a set of values.
                                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                                type: string
                                              values:
                                                description: |-
                                                  values is an array of string values. If the operator is In or NotIn,
                                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                                  the values array must be empty. This array is replaced during a strategic
                                                  merge patch.
                                                items:
                                                  type: string
                                                type: array
                                                x-kubernetes-list-type: atomic
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                          x-kubernetes-list-type: atomic
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          description: |-
                                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                                          type: object
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    namespaces:
                                      description: |-
                                        namespaces specifies a static list of namespace names that the term applies to.
                                        The term is applied to the union of the namespaces listed in this field
                                        and the ones selected by namespaceSelector.
                                        null or empty namespaces list and null namespaceSelector means "this pod's namespace".
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    topologyKey:
                                      description: |-
                                        This pod should be co-located (affinity) or not co-located (anti-affinity) with the pods matching
                                        the labelSelector in the specified namespaces, where co-located is defined as running on a node
                                        whose value of the label with key topologyKey matches that of any node on which any of the
                                        selected pods is running.
                                        Empty topologyKey is not allowed.
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                weight:
                                  description: |-
                                    weight associated with matching the corresponding podAffinityTerm,
                                    in the range 1-100.
                                  format: int32
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: |-
                              If the anti-affinity requirements specified by this field are not met at
                              scheduling time, the pod will not be scheduled onto the node.
                              If the anti-affinity requirements specified by this field cease to be met
                              at some point during pod execution (e.g. due to a pod label update), the
                              system may or may not try to eventually evict the pod from its node.
                              When there are multiple elements, the lists of nodes corresponding to each
                              podAffinityTerm are intersected, i.e. all terms must be satisfied.
                            items:
                              description: |-
                                Defines a set of pods (namely those matching the labelSelector
                                relative to the given namespace(s)) that this pod should be
                                co-located (affinity) or not co-located (anti-affinity) with,
                                where co-located is defined as running on a node whose value of
                                the label with key <topologyKey> matches that of any node on which
                                a pod of the set of pods is running
                              properties:
                                labelSelector:
                                  description: |-
                                    A label query over a set of resources, in this case pods.
                                    If it's null, this PodAffinityTerm matches with no Pods.
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label
                                        selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: |-
                                          A label selector requirement is a selector that contains values, a key, and an operator that
                                          relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that
                                              the selector applies to.
                                            type: string
                                          operator:
                                            description: |-
                                              operator represents a key's relationship to a set of values.
                                              Valid operators are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: |-
                                              values is an array of string values. If the operator is In or NotIn,
                                              the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                              the values array must be empty. This array is replaced during a strategic
                                              merge patch.
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: |-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                        map is equivalent to an element of matchExpressions, whose key field is "key", the
                                        operator is "In", and the values array contains only "value". The requirements are ANDed.
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                                matchLabelKeys:
                                  description: |-
                                    MatchLabelKeys is a set of pod label keys to select which pods will
                                    be taken into consideration. The keys are used to lookup values from the
                                    incoming pod labels, those key-value labels are merged with `labelSelector` as `key in (value)`
                                    to select the group of existing pods which pods will be taken into consideration
                                    for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming
                                    pod labels will be ignored. The default value is empty.
                                    The same key is forbidden to exist in both matchLabelKeys and labelSelector.
                                    Also, matchLabelKeys cannot be set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                mismatchLabelKeys:
                                  description: |-
                                    MismatchLabelKeys is a set of pod label keys to select which pods will
                                    be taken into consideration. The keys are used to lookup values from the
                                    incoming pod labels, those key-value labels are merged with `labelSelector` as `key notin (value)`
                                    to select the group of existing pods which pods will be taken into consideration
                                    for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming
                                    pod labels will be ignored. The default value is empty.
                                    The same key is forbidden to exist in both mismatchLabelKeys and labelSelector.
                                    Also, mismatchLabelKeys cannot be set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                namespaceSelector:
                                  description: |-
                                    A label query over the set of namespaces that the term applies to.
                                    The term is applied to the union of the namespaces selected by this field
                                    and the ones listed in the namespaces field.
                                    null selector and null or empty namespaces list means "this pod's namespace".
                                    An empty selector ({}) matches all namespaces.
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label
                                        selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: |-
                                          A label selector requirement is a selector that contains values, a key, and an operator that
                                          relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that
                                              the selector applies to.
                                            type: string
                                          operator:
                                            description: |-
                                              operator represents a key's relationship to a set of values.
                                              Valid operators are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: |-
                                              values is an array of string values. If the operator is In or NotIn,
                                              the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                              the values array must be empty. This array is replaced during a strategic
                                              merge patch.
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: |-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                        map is equivalent to an element of matchExpressions, whose key field is "key", the
                                        operator is "In", and the values array contains only "value". The requirements are ANDed.
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                                namespaces:
                                  description: |-
                                    namespaces specifies a static list of namespace names that the term applies to.
                                    The term is applied to the union of the namespaces listed in this field
                                    and the ones selected by namespaceSelector.
                                    null or empty namespaces list and null namespaceSelector means "this pod's namespace".
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                topologyKey:
                                  description: |-
                                    This pod should be co-located (affinity) or not co-located (anti-affinity) with the pods matching
                                    the labelSelector in the specified namespaces, where co-located is defined as running on a node
                                    whose value of the label with key topologyKey matches that of any node on which any of the
                                    selected pods is running.
                                    Empty topologyKey is not allowed.
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                        type: object
                    type: object
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations are added to the anchor, as to keep an
                      injector's sidecar out of it.
                    type: object
                  claims:
                    description: Claims are PersistentVolumeClaims whose volumes its
                      node must be able to reach.
                    items:
                      type: string
                    type: array
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels are added to the anchor, for the constraints
                      to select.
                    type: object
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: NodeSelector has labels that the node must have.
                    type: object
                  priorityClassName:
                    description: PriorityClassName takes the place of the templates'
                      for the anchor.
                    type: string
                  schedulerName:
                    description: SchedulerName takes the place of the templates' for
                      the anchor.
                    type: string
                  tolerations:
                    description: Tolerations are the anchor's, as in any Pod.
                    items:
                      description: |-
                        The pod this Toleration is attached to tolerates any taint that matches
                        the triple <key,value,effect> using the matching operator <operator>.
                      properties:
                        effect:
                          description: |-
                            Effect indicates the taint effect to match. Empty means match all taint effects.
                            When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                          type: string
                        key:
                          description: |-
                            Key is the taint key that the toleration applies to. Empty means match all taint keys.
                            If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                          type: string
                        operator:
                          description: |-
                            Operator represents a key's relationship to the value.
                            Valid operators are Exists, Equal, Lt, and Gt. Defaults to Equal.
                            Exists is equivalent to wildcard for value, so that a pod can
                            tolerate all taints of a particular category.
                            Lt and Gt perform numeric comparisons (requires feature gate TaintTolerationComparisonOperators).
                          type: string
                        tolerationSeconds:
                          description: |-
                            TolerationSeconds represents the period of time the toleration (which must be
                            of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default,
                            it is not set, which means tolerate the taint forever (do not evict). Zero and
                            negative values will be treated as 0 (evict immediately) by the system.
                          format: int64
                          type: integer
                        value:
                          description: |-
                            Value is the taint value the toleration matches to.
                            If the operator is Exists, the value should be empty, otherwise just a regular string.
                          type: string
                      type: object
                    type: array
                  topologySpreadConstraints:
                    description: TopologySpreadConstraints are the anchor's, as in
                      any Pod.
                    items:
                      description: TopologySpreadConstraint specifies how to spread
                        matching pods among the given topology.
                      properties:
                        labelSelector:
                          description: |-
                            LabelSelector is used to find matching pods.
                            Pods that match this label selector are counted to determine the number of pods
                            in their corresponding topology domain.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
                                    type: string
                                  operator:
                                    description: |-
                                      operator represents a key's relationship to a set of values.
                                      Valid operators are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: |-
                                      values is an array of string values. If the operator is In or NotIn,
                                      the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                      the values array must be empty. This array is replaced during a strategic
                                      merge patch.
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: |-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                map is equivalent to an element of matchExpressions, whose key field is "key", the
                                operator is "In", and the values array contains only "value". The requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        matchLabelKeys:
                          description: |-
                            MatchLabelKeys is a set of pod label keys to select the pods over which
                            spreading will be calculated. The keys are used to lookup values from the
                            incoming pod labels, those key-value labels are ANDed with labelSelector
                            to select the group of existing pods over which spreading will be calculated
                            for the incoming pod. The same key is forbidden to exist in both MatchLabelKeys and LabelSelector.
                            MatchLabelKeys cannot be set when LabelSelector isn't set.
                            Keys that don't exist in the incoming pod labels will
                            be ignored. A null or empty list means only match against labelSelector.

                            This is a beta field and requires the MatchLabelKeysInPodTopologySpread feature gate to be enabled (enabled by default).
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        maxSkew:
                          description: |-
                            MaxSkew describes the degree to which pods may be unevenly distributed.
                            When `whenUnsatisfiable=DoNotSchedule`, it is the maximum permitted difference
                            between the number of matching pods in the target topology and the global minimum.
                            The global minimum is the minimum number of matching pods in an eligible domain
                            or zero if the number of eligible domains is less than MinDomains.
                            For example, in a 3-zone cluster, MaxSkew is set to 1, and pods with the same
                            labelSelector spread as 2/2/1:
                            In this case, the global minimum is 1.
                            | zone1 | zone2 | zone3 |
                            |  P P  |  P P  |   P   |
                            - if MaxSkew is 1, incoming pod can only be scheduled to zone3 to become 2/2/2;
                            scheduling it onto zone1(zone2) would make the ActualSkew(3-1) on zone1(zone2)
                            violate MaxSkew(1).
                            - if MaxSkew is 2, incoming pod can be scheduled onto any zone.
                            When `whenUnsatisfiable=ScheduleAnyway`, it is used to give higher precedence
                            to topologies that satisfy it.
                            It's a required field. Default value is 1 and 0 is not allowed.
                          format: int32
                          type: integer
                        minDomains:
                          description: |-
                            MinDomains indicates a minimum number of eligible domains.
                            When the number of eligible domains with matching topology keys is less than minDomains,
                            Pod Topology Spread treats "global minimum" as 0, and then the calculation of Skew is performed.
                            And when the number of eligible domains with matching topology keys equals or greater than minDomains,
                            this value has no effect on scheduling.
                            As a result, when the number of eligible domains is less than minDomains,
                            scheduler won't schedule more than maxSkew Pods to those domains.
                            If value is nil, the constraint behaves as if MinDomains is equal to 1.
                            Valid values are integers greater than 0.
                            When value is not nil, WhenUnsatisfiable must be DoNotSchedule.

                            For example, in a 3-zone cluster, MaxSkew is set to 2, MinDomains is set to 5 and pods with the same
                            labelSelector spread as 2/2/2:
                            | zone1 | zone2 | zone3 |
                            |  P P  |  P P  |  P P  |
                            The number of domains is less than 5(MinDomains), so "global minimum" is treated as 0.
                            In this situation, new pod with the same labelSelector cannot be scheduled,
                            because computed skew will be 3(3 - 0) if new Pod is scheduled to any of the three zones,
                            it will violate MaxSkew.
                          format: int32
                          type: integer
                        nodeAffinityPolicy:
                          description: |-
                            NodeAffinityPolicy indicates how we will treat Pod's nodeAffinity/nodeSelector
                            when calculating pod topology spread skew. Options are:
                            - Honor: only nodes matching nodeAffinity/nodeSelector are included in the calculations.
                            - Ignore: nodeAffinity/nodeSelector are ignored. All nodes are included in the calculations.

                            If this value is nil, the behavior is equivalent to the Honor policy.
                          type: string
                        nodeTaintsPolicy:
                          description: |-
                            NodeTaintsPolicy indicates how we will treat node taints when calculating
                            pod topology spread skew. Options are:
                            - Honor: nodes without taints, along with tainted nodes for which the incoming pod
                            has a toleration, are included.
                            - Ignore: node taints are ignored. All nodes are included.

                            If this value is nil, the behavior is equivalent to the Ignore policy.
                          type: string
                        topologyKey:
                          description: |-
                            TopologyKey is the key of node labels. Nodes that have a label with this key
                            and identical values are considered to be in the same topology.
                            We consider each <key, value> as a "bucket", and try to put balanced number
                            of pods into each bucket.
                            We define a domain as a particular instance of a topology.
                            Also, we define an eligible domain as a domain whose nodes meet the requirements of
                            nodeAffinityPolicy and nodeTaintsPolicy.
                            e.g. If TopologyKey is "kubernetes.io/hostname", each Node is a domain of that topology.
                            And, if TopologyKey is "topology.kubernetes.io/zone", each zone is a domain of that topology.
                            It's a required field.
                          type: string
                        whenUnsatisfiable:
                          description: |-
                            WhenUnsatisfiable indicates how to deal with a pod if it doesn't satisfy
                            the spread constraint.
                            - DoNotSchedule (default) tells the scheduler not to schedule it.
                            - ScheduleAnyway tells the scheduler to schedule the pod in any location,
                              but giving higher precedence to topologies that would help reduce the
                              skew.
                            A constraint is considered "Unsatisfiable" for an incoming pod
                            if and only if every possible node assignment for that pod would violate
                            "MaxSkew" on some topology.
                            For example, in a 3-zone cluster, MaxSkew is set to 1, and pods with the same
                            labelSelector spread as 3/1/1:
                            | zone1 | zone2 | zone3 |
                            | P P P |   P   |   P   |
                            If WhenUnsatisfiable is set to DoNotSchedule, incoming pod can only be scheduled
                            to zone2(zone3) to become 3/2/1(3/1/2) as ActualSkew(2-1) on zone2(zone3) satisfies
                            MaxSkew(1). In other words, the cluster can still be imbalanced, but scheduler
                            won't make it *more* imbalanced.
                            It's a required field.
                          type: string
                      required:
                      - maxSkew
                      - topologyKey
                      - whenUnsatisfiable
                      type: object
                    type: array
                type: object
                x-kubernetes-validations:
                - fieldPath: .topologySpreadConstraints
                  message: maxSkew and minDomains must fit in 32 bits
                  rule: '!has(self.topologySpreadConstraints) || self.topologySpreadConstraints.all(c,
                    c.maxSkew >= -2147483648 && c.maxSkew <= 2147483647 && (!has(c.minDomains)
                    || c.minDomains >= -2147483648 && c.minDomains <= 2147483647))'
                - fieldPath: .affinity.nodeAffinity
                  message: a weight does not fit in 32 bits; give 1 to 100
                  rule: '!has(self.affinity) || !has(self.affinity.nodeAffinity) ||
                    !has(self.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution)
                    || self.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution.all(term,
                    term.weight >= -2147483648 && term.weight <= 2147483647)'
                - fieldPath: .affinity.podAffinity
                  message: a weight does not fit in 32 bits; give 1 to 100
                  rule: '!has(self.affinity) || !has(self.affinity.podAffinity) ||
                    !has(self.affinity.podAffinity.preferredDuringSchedulingIgnoredDuringExecution)
                    || self.affinity.podAffinity.preferredDuringSchedulingIgnoredDuringExecution.all(term,
                    term.weight >= -2147483648 && term.weight <= 2147483647)'
                - fieldPath: .affinity.podAntiAffinity
                  message: a weight does not fit in 32 bits; give 1 to 100
                  rule: '!has(self.affinity) || !has(self.affinity.podAntiAffinity)
                    || !has(self.affinity.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution)
                    || self.affinity.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution.all(term,
                    term.weight >= -2147483648 && term.weight <= 2147483647)'
              budget:
                description: |-
                  Budget is the CPU and memory limit of all versions together, during a
                  release too. It is immutable, except in a replica of a set. A measured
                  replica has none.
                properties:
                  cpu:
                    maxLength: 40
                    pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                    x-kubernetes-preserve-unknown-fields: true
                  memory:
                    maxLength: 40
                    pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                    x-kubernetes-int-or-string: true
                type: object
                x-kubernetes-validations:
                - message: give both cpu and memory
                  rule: has(self.memory)
                - fieldPath: .memory
                  message: must be more than 0, and 32Pi at most
                  optionalOldSelf: true
                  rule: oldSelf.hasValue() && self.?memory in [oldSelf.value().?memory]
                    || !has(self.memory) || type(self.memory) == string && (self.memory.matches('[eE].?[0-9]{3}')
                    || !isQuantity(self.memory)) || quantity(string(self.memory)).isGreaterThan(quantity('0'))
                    && !quantity(string(self.memory)).isGreaterThan(quantity('32Pi'))
              cpuLending:
                description: |-
                  CPULending says whether a version may use the CPU that the others leave
                  idle. Its own size is guaranteed either way. The default is Never.
                enum:
                - Never
                - Idle
                type: string
              handover:
                description: |-
                  Handover is how each step's users are moved from one version to another: by
                  a webhook, or by hand.
                properties:
                  drainSeconds:
                    description: |-
                      DrainSeconds is how long the source keeps its size after the users have
                      moved, so that the requests it is serving can finish. The default is 0.
                    format: int32
                    maximum: 86400
                    minimum: 0
                    type: integer
                  manual:
                    description: Manual makes each step wait for "polypod approve".
                    type: boolean
                  webhook:
                    description: Webhook is asked to move each step's users.
                    properties:
                      path:
                        description: Path is that of the request's URL.
                        pattern: ^/
                        type: string
                      port:
                        description: Port defaults to the Service's first.
                        format: int32
                        maximum: 65535
                        minimum: 1
                        type: integer
                      service:
                        description: Service is its name. It must have a selector.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - service
                    type: object
                type: object
                x-kubernetes-validations:
                - message: give either webhook or manual
                  rule: '!(has(self.webhook) && has(self.manual) && self.manual)'
              measured:
                description: Measured is written by a measured PolyPodSet, in place
                  of a budget and sizes.
                properties:
                  memoryFollowsUsers:
                    description: |-
                      MemoryFollowsUsers is set if the set has tenants. What a revision uses beyond its
                      start-up is then taken to come and go with those.
                    type: boolean
                type: object
              paused:
                description: |-
                  Paused stops a release after the step in progress. No version's user count
                  changes until it is unset.
                type: boolean
              preStopSeconds:
                description: |-
                  PreStopSeconds is how long a version's Pod keeps serving after it is deleted,
                  so that its endpoints drain. The default is 15.
                format: int64
                maximum: 3600
                minimum: 0
                type: integer
              progressDeadlineSeconds:
                description: |-
                  ProgressDeadlineSeconds is how long a step may stay in one phase, or the
                  PolyPod stay unready between steps, before the Stalled condition is set.
                  Nothing is rolled back. The default is 300.
                format: int32
                maximum: 2147483647
                minimum: 1
                type: integer
              replica:
                description: Replica is written by a PolyPodSet, on the PolyPods that
                  it makes.
                properties:
                  leastSizes:
                    description: LeastSizes are, during a measured set's release,
                      the largest sizes that any of its replicas has measured.
                    properties:
                      revisions:
                        description: Revisions leaves out any that has not been measured.
                        items:
                          description: MeasuredSize is the private memory that one
                            revision needs, with a margin above its peak.
                          properties:
                            baseBytes:
                              format: int64
                              type: integer
                            name:
                              type: string
                            perUserBytes:
                              format: int64
                              type: integer
                          required:
                          - name
                          type: object
                        type: array
                      sharedBytes:
                        description: SharedBytes is for the pages that they have in
                          common.
                        format: int64
                        type: integer
                    type: object
                  live:
                    description: |-
                      Live is the revision to which the users' Services are to lead. Its Pods that serve
                      get the label polypod.io/live, and the other revisions' then lose it.
                    maxLength: 61
                    type: string
                  mayRestart:
                    description: MayRestart is set if the set restarts a revision
                      that keeps its memory.
                    type: boolean
                  minReadySeconds:
                    description: MinReadySeconds is the set's.
                    format: int32
                    type: integer
                  needsAll:
                    description: |-
                      NeedsAll has a replica that is joining look for another node if any revision
                      cannot be scheduled on its own.
                    type: boolean
                  nextBudget:
                    description: |-
                      NextBudget is set while the budget changes in place. The replica has its anchor hold both
                      budgets, the set then writes this one in spec.budget, and the anchor shrinks to it.
                    properties:
                      cpu:
                        maxLength: 40
                        pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                        x-kubernetes-preserve-unknown-fields: true
                      memory:
                        maxLength: 40
                        pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                        x-kubernetes-int-or-string: true
                    type: object
                  record:
                    description: |-
                      Record is what else the set would need to go on if it lost its status, such
                      as where its tenants are. The replica does not read it.
                    type: string
                  restart:
                    description: Restart is a Pod to restart, as it keeps memory that
                      a release needs.
                    properties:
                      drainSeconds:
                        format: int32
                        type: integer
                      podUID:
                        type: string
                      revision:
                        maxLength: 61
                        type: string
                    required:
                    - podUID
                    - revision
                    type: object
                  retiring:
                    description: Retiring are the revisions that have no users in
                      this spec, and that the set is about to stop.
                    items:
                      type: string
                    type: array
                  scale:
                    default: 1
                    description: |-
                      Scale is what the PolyPod's scale subresource reports. A PodDisruptionBudget with
                      maxUnavailable or a percentage asks that how many Pods to expect, so it is 0 for a
                      replica beyond the set's number.
                    enum:
                    - 0
                    - 1
                    format: int32
                    type: integer
                  set:
                    description: Set is the name of the PolyPodSet.
                    maxLength: 63
                    minLength: 1
                    type: string
                  spreadTo:
                    description: |-
                      SpreadTo, if set, has the host names of the nodes on which its anchor may run. The
                      replica is there to replace one that shares a node.
                    items:
                      type: string
                    type: array
                  startBudgets:
                    additionalProperties:
                      description: Resources is an amount of CPU and memory.
                      properties:
                        cpu:
                          maxLength: 40
                          pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                          x-kubernetes-preserve-unknown-fields: true
                        memory:
                          maxLength: 40
                          pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                          x-kubernetes-int-or-string: true
                      type: object
                    description: |-
                      StartBudgets has the smallest earlier budget in which each revision's Pod may have started.
                      The largest size that the Pod was told comes from that budget.
                    type: object
                  state:
                    description: State says whether its Pods belong in the set's Services.
                    enum:
                    - Joining
                    - Serving
                    - Leaving
                    type: string
                  step:
                    description: |-
                      Step is the set's open step. The replica grows the destination and keeps the
                      step open until it leaves the spec. It then commits the step if the users
                      of the versions say that it was taken, and otherwise aborts it.
                    properties:
                      from:
                        maxLength: 61
                        type: string
                      id:
                        maxLength: 63
                        type: string
                      leave:
                        format: int64
                        maximum: 1000000
                        minimum: 0
                        type: integer
                      mayShrink:
                        description: MayShrink is set if a measured set would take
                          a smaller step, rather than have an anchor grow for this
                          one.
                        type: boolean
                      to:
                        maxLength: 61
                        type: string
                      users:
                        format: int64
                        maximum: 1000000
                        minimum: 1
                        type: integer
                    required:
                    - from
                    - id
                    - to
                    - users
                    type: object
                required:
                - set
                - state
                type: object
              reserveStep:
                description: |-
                  ReserveStep keeps headroom for a release: users are added only while a step
                  that moves this many users would still fit in the budget.
                format: int64
                maximum: 1000000
                minimum: 0
                type: integer
              resize:
                description: |-
                  Resize is how a version's CPU and memory limits change: InPlace resizes the
                  running container, and Restart replaces its Pod. The default is InPlace.
                enum:
                - InPlace
                - Restart
                type: string
              sharedFiles:
                description: |-
                  SharedFiles are globs of further files whose page cache counts against
                  sharedMemory, besides the entry point's libraries. Each is an absolute path
                  in the image, with no "." or ".." and no trailing slash, such as /usr/lib/*.so.
                items:
                  maxLength: 1024
                  pattern: ^(/([^/.][^/]*|\.[^/.][^/]*|\.\.[^/]+))+$
                  type: string
                maxItems: 64
                type: array
                x-kubernetes-validations:
                - message: a glob has a malformed character class, or ends in a backslash
                  optionalOldSelf: true
                  rule: oldSelf.hasValue() && self == oldSelf.value() || self.all(glob,
                    glob.matches(r'(?s)^([^\\\[]|\\.|\[\^?(([^\\\]-]|\\.)(-([^\\\]-]|\\.))?)+\])*$'))
              sharedMemory:
                description: |-
                  SharedMemory is the part of budget.memory that is reserved for the page
                  cache of libraries that the versions have in common. It must be less than
                  budget.memory.
                maxLength: 40
                pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                x-kubernetes-int-or-string: true
              steps:
                description: |-
                  Steps lists how many users each step of a release moves from an older
                  version to a newer. A rollback takes them in reverse. The default is the
                  fewest steps that fit in the budget.
                items:
                  format: int64
                  maximum: 1000000
                  minimum: 1
                  type: integer
                maxItems: 10000
                type: array
              versions:
                description: Versions are the application's versions, oldest first.
                items:
                  description: Version is one version of the application.
                  properties:
                    base:
                      description: |-
                        Base is the CPU and memory that the version needs to start and idle. To
                        run, it must have at least 10m and 4Mi. A measured revision has none.
                      properties:
                        cpu:
                          maxLength: 40
                          pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                          x-kubernetes-preserve-unknown-fields: true
                        memory:
                          maxLength: 40
                          pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                          x-kubernetes-int-or-string: true
                      type: object
                    name:
                      description: Name identifies the version. Its Service is named
                        after the PolyPod and this.
                      maxLength: 61
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    perUser:
                      description: |-
                        PerUser is the CPU and memory that each user adds. The version's limits are
                        base + perUser * users.
                      properties:
                        cpu:
                          maxLength: 40
                          pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                          x-kubernetes-preserve-unknown-fields: true
                        memory:
                          maxLength: 40
                          pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                          x-kubernetes-int-or-string: true
                      type: object
                    template:
                      description: |-
                        Template is the version's Pod template, which only the controller reads.
                        It is immutable while the version has users; to change it, add a version.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    users:
                      description: Users is the desired number of users. The current
                        one is in status.versions.
                      format: int64
                      maximum: 1000000
                      minimum: 0
                      type: integer
                  required:
                  - name
                  - perUser
                  - template
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .base.memory
                    message: must be 4Mi or more; give what the version needs to start
                      and idle
                    optionalOldSelf: true
                    rule: 'oldSelf.hasValue() && self.?base.?memory in [oldSelf.value().?base.?memory]
                      || !has(self.base) || has(self.base.memory) && (type(self.base.memory)
                      == int || self.base.memory.charAt(size(self.base.memory) - 1)
                      in [''0'',''1'',''2'',''3'',''4'',''5'',''6'',''7'',''8'',''9'']
                      ? double(self.base.memory) > 4194303.0 : !(self.base.memory
                      in [''0Mi'',''1Mi'',''2Mi'',''3Mi'',''0M'',''1M'',''2M'',''3M'',''4M'']))'
                  - fieldPath: .perUser.memory
                    message: must be 0 or more
                    optionalOldSelf: true
                    rule: oldSelf.hasValue() && self.?perUser.?memory in [oldSelf.value().?perUser.?memory]
                      || !has(self.perUser.memory) || type(self.perUser.memory) !=
                      int || self.perUser.memory >= 0
                maxItems: 64
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            required:
            - versions
            type: object
            x-kubernetes-validations:
            - fieldPath: .budget
              message: give both cpu and memory
              reason: FieldValueRequired
              rule: has(self.budget) || has(self.measured)
            - fieldPath: .versions
              message: give each version a base, with both cpu and memory
              reason: FieldValueRequired
              rule: has(self.measured) || self.versions.all(v, has(v.base))
            - fieldPath: .measured
              message: only a set's replica is measured; use a PolyPodSet with a template
              rule: '!has(self.measured) || has(self.replica)'
            - fieldPath: .sharedMemory
              message: must be 0 or more, and less than spec.budget.memory
              optionalOldSelf: true
              rule: oldSelf.hasValue() && self.?sharedMemory in [oldSelf.value().?sharedMemory]
                || !has(self.sharedMemory) || !has(self.budget) || !has(self.budget.memory)
                || type(self.sharedMemory) == string && (self.sharedMemory.matches('[eE].?[0-9]{3}')
                || !isQuantity(self.sharedMemory)) || type(self.budget.memory) ==
                string && (self.budget.memory.matches('[eE].?[0-9]{3}') || !isQuantity(self.budget.memory))
                || !quantity(string(self.sharedMemory)).isLessThan(quantity('0'))
                && quantity(string(self.sharedMemory)).isLessThan(quantity(string(self.budget.memory)))
            - fieldPath: .budget.memory
              message: the budget is immutable; for another, create a new PolyPod
              rule: has(self.replica) && has(oldSelf.replica) || !has(self.budget)
                || !has(oldSelf.budget) || !has(self.budget.memory) || type(self.budget.memory)
                == string && (self.budget.memory.matches('[eE].?[0-9]{3}') || !isQuantity(self.budget.memory))
                || quantity(string(self.budget.memory)).compareTo(quantity(string(oldSelf.budget.memory)))
                == 0
          status:
            default: {}
            description: Status has a default, as Flux takes a resource that has none
              for healthy.
            properties:
              accepted:
                description: Accepted is the spec that the node is to run.
                properties:
                  cpuLending:
                    description: CPULending is whether versions may borrow CPU from
                      each other.
                    enum:
                    - Never
                    - Idle
                    type: string
                  measured:
                    description: |-
                      Measured marks a replica whose revisions have no declared sizes. Each has its template's
                      limits, and what they use decides how much the replica reserves.
                    properties:
                      memoryFollowsUsers:
                        description: |-
                          MemoryFollowsUsers is set if the set has tenants. What a revision uses beyond its
                          start-up is then taken to come and go with those.
                        type: boolean
                    type: object
                  reserveStep:
                    format: int64
                    type: integer
                  resize:
                    description: Resize is how a version changes size.
                    enum:
                    - InPlace
                    - Restart
                    type: string
                  revision:
                    description: Revision rises whenever the other fields change.
                    format: int64
                    type: integer
                  sharedFiles:
                    items:
                      type: string
                    type: array
                  sharedMemory:
                    anyOf:
                    - type: integer
                    - type: string
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  versions:
                    description: Versions are as the spec had them. Their users are
                      not the present counts.
                    items:
                      description: Version is one version of the application.
                      properties:
                        base:
                          description: |-
                            Base is the CPU and memory that the version needs to start and idle. To
                            run, it must have at least 10m and 4Mi. A measured revision has none.
                          properties:
                            cpu:
                              maxLength: 40
                              pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                              x-kubernetes-preserve-unknown-fields: true
                            memory:
                              maxLength: 40
                              pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                              x-kubernetes-int-or-string: true
                          type: object
                        name:
                          description: Name identifies the version. Its Service is
                            named after the PolyPod and this.
                          maxLength: 61
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        perUser:
                          description: |-
                            PerUser is the CPU and memory that each user adds. The version's limits are
                            base + perUser * users.
                          properties:
                            cpu:
                              maxLength: 40
                              pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                              x-kubernetes-preserve-unknown-fields: true
                            memory:
                              maxLength: 40
                              pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                              x-kubernetes-int-or-string: true
                          type: object
                        template:
                          description: |-
                            Template is the version's Pod template, which only the controller reads.
                            It is immutable while the version has users; to change it, add a version.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        users:
                          description: Users is the desired number of users. The current
                            one is in status.versions.
                          format: int64
                          maximum: 1000000
                          minimum: 0
                          type: integer
                      required:
                      - name
                      - perUser
                      - template
                      type: object
                    type: array
                required:
                - revision
                - versions
                type: object
              allocated:
                description: Allocated is what all members hold or have reserved.
                properties:
                  cpu:
                    maxLength: 40
                    pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                    x-kubernetes-preserve-unknown-fields: true
                  memory:
                    maxLength: 40
                    pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                    x-kubernetes-int-or-string: true
                type: object
              anchor:
                description: Anchor is the name of the anchor Pod. Each rebuild makes
                  a new one.
                type: string
              cgroup:
                description: Cgroup is the parent cgroup.
                type: string
              conditions:
                description: Conditions are Applied, Ready and Stalled, and those
                  of the agent.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              history:
                description: History is what the controller remembers of earlier Pods.
                items:
                  description: PodHistory is what became of the Pods of one version,
                    or of the anchors.
                  properties:
                    crashes:
                      description: |-
                        Crashes counts the restarts of a container that has yet to stay up. It
                        outlives the Pod, so that a new one is not trusted at once.
                      format: int32
                      type: integer
                    failedPodUID:
                      description: FailedPodUID is that of the last of them.
                      type: string
                    failures:
                      description: |-
                        Failures counts the Pods in a row that failed, as for passing a limit on
                        their storage. The wait before the next Pod grows with this count.
                      format: int32
                      type: integer
                    hasRun:
                      description: HasRun is set once the version has run under the
                        present anchor.
                      type: boolean
                    lastRunSeconds:
                      description: LastRunSeconds is how long the last Pod or container
                        to end so had run.
                      format: int64
                      type: integer
                    readiness:
                      description: ReadinessHistory is how steadily a version's newest
                        Pod has been Ready.
                      properties:
                        flaps:
                          description: Flaps counts the times in a row that it has
                            lost readiness within a minute.
                          format: int32
                          type: integer
                        lastSpellSeconds:
                          description: LastSpellSeconds is how long it had been Ready
                            before the last of those.
                          format: int64
                          type: integer
                        podUID:
                          type: string
                        readySince:
                          description: ReadySince is absent while it is not Ready.
                          format: date-time
                          type: string
                      required:
                      - podUID
                      type: object
                    templateHash:
                      description: TemplateHash is that of the template which failed.
                        Another starts afresh.
                      type: string
                    version:
                      description: Version is empty for the anchors.
                      type: string
                  type: object
                type: array
              node:
                description: Node is where the anchor runs.
                type: string
              observedGeneration:
                default: -1
                description: |-
                  ObservedGeneration is the generation that the conditions describe. It is -1
                  until the controller has seen the PolyPod.
                format: int64
                type: integer
              order:
                description: Order is the change of counts that the node is to make.
                properties:
                  from:
                    description: From is the version that the users leave.
                    type: string
                  id:
                    description: |-
                      ID is the step's, for the webhook and for "polypod approve". It stays the
                      same if the PolyPod is rebuilt.
                    type: string
                  leave:
                    description: Leave is how many From will have after the last step.
                    format: int64
                    type: integer
                  phase:
                    description: Phase is how far an Order has come.
                    type: string
                  since:
                    description: Since is when the phase began. In a set, each restart
                      that makes room for it sets it again.
                    format: date-time
                    type: string
                  target:
                    description: Target is a hash of what the spec asked for when
                      the order was given.
                    type: string
                  to:
                    description: To is the version that they move to.
                    type: string
                  users:
                    description: Users is how many move, or with no From, the new
                      count.
                    format: int64
                    type: integer
                required:
                - id
                - phase
                - since
                - target
                - to
                - users
                type: object
              refusal:
                description: Refusal is why a step was refused. It holds until the
                  spec changes.
                properties:
                  generation:
                    description: Generation is that of the spec which asked for the
                      step.
                    format: int64
                    type: integer
                  message:
                    type: string
                required:
                - generation
                - message
                type: object
              replica:
                description: Replica is what one of a set's PolyPods tells the set.
                properties:
                  behind:
                    description: Behind says why its counts are not yet the spec's.
                      It is empty once they are.
                    type: string
                  cannotResize:
                    description: CannotResize says what a measured replica lacks,
                      and why its anchor cannot be resized for that.
                    type: string
                  disrupted:
                    description: Disrupted says which Pod the cluster or a person
                      has taken from it, while it has no other.
                    type: string
                  draining:
                    description: Draining is the Pod of spec.replica.restart, once
                      that is in no Service.
                    properties:
                      since:
                        format: date-time
                        type: string
                      uid:
                        type: string
                    required:
                    - since
                    - uid
                    type: object
                  growing:
                    description: |-
                      Growing says why it has not grown for the spec's step. It is empty once it
                      has, and if there is no step.
                    type: string
                  heldUp:
                    description: HeldUp names a retired revision's Pod that is slow
                      to exit, while a release waits for that.
                    type: string
                  infeasible:
                    description: Infeasible is set if it has missed steps, and no
                      plan from its counts to the spec's fits its budget.
                    type: boolean
                  kept:
                    description: KeptMemory is memory that a replica waits for, and
                      a revision has not given back.
                    properties:
                      podUID:
                        type: string
                      revision:
                        description: Revision is the one to restart first, and PodUID
                          that of its Pod.
                        type: string
                      since:
                        description: Since is when the wait began.
                        format: date-time
                        type: string
                    required:
                    - podUID
                    - revision
                    - since
                    type: object
                  leftAt:
                    description: LeftAt is when a replica that is Leaving had no Pod
                      in the Services any more.
                    format: date-time
                    type: string
                  needsLongerGrace:
                    description: NeedsLongerGrace is set if its anchor could end before
                      a member has had its grace period.
                    type: boolean
                  noRoom:
                    description: NoRoom is why no node takes its anchor, or a quota
                      has turned one of its Pods away.
                    type: string
                  reservation:
                    description: Reservation is a measured replica's.
                    properties:
                      anchor:
                        description: Anchor is the name of the anchor Pod that it
                          is about.
                        type: string
                      budgetBytes:
                        description: BudgetBytes is the memory that has been granted
                          for the revisions' main containers.
                        format: int64
                        type: integer
                      covered:
                        description: Covered says which limits the namespace demands
                          of the anchor.
                        properties:
                          cpu:
                            type: boolean
                          cpuRatio:
                            description: CPURatio and MemoryRatio are the most that
                              a LimitRange admits of a limit to its request, or 0.
                            type: number
                          memory:
                            type: boolean
                          memoryRatio:
                            type: number
                        type: object
                      limits:
                        description: Resources is an amount of CPU and memory.
                        properties:
                          cpu:
                            maxLength: 40
                            pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-preserve-unknown-fields: true
                          memory:
                            maxLength: 40
                            pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                        type: object
                      requests:
                        description: Requests and Limits are what the anchor is to
                          have.
                        properties:
                          cpu:
                            maxLength: 40
                            pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-preserve-unknown-fields: true
                          memory:
                            maxLength: 40
                            pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                        type: object
                      revisions:
                        description: Revisions are those that run, are about to, or
                          are still stopping.
                        items:
                          description: Footprint is what a revision's template asks
                            for, after its namespace's defaults.
                          properties:
                            hasRoom:
                              description: HasRoom is set once the anchor has been
                                sized with this revision, whose Pod may then be made.
                              type: boolean
                            limits:
                              description: Resources is an amount of CPU and memory.
                              properties:
                                cpu:
                                  maxLength: 40
                                  pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                                  x-kubernetes-preserve-unknown-fields: true
                                memory:
                                  maxLength: 40
                                  pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                                  x-kubernetes-int-or-string: true
                              type: object
                            member:
                              description: 'Member is what the revision''s Pod requests:
                                its sidecars'' own requests, and Token for the main
                                container.'
                              properties:
                                cpu:
                                  maxLength: 40
                                  pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                                  x-kubernetes-preserve-unknown-fields: true
                                memory:
                                  maxLength: 40
                                  pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                                  x-kubernetes-int-or-string: true
                              type: object
                            name:
                              type: string
                            pod:
                              description: Pod is what a Deployment's Pod would request.
                              properties:
                                cpu:
                                  maxLength: 40
                                  pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                                  x-kubernetes-preserve-unknown-fields: true
                                memory:
                                  maxLength: 40
                                  pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                                  x-kubernetes-int-or-string: true
                              type: object
                            qosClass:
                              description: QOSClass is the one by which a Deployment's
                                Pod would get its OOM score.
                              type: string
                            requestBytes:
                              description: RequestBytes and Limits are the main container's.
                              format: int64
                              type: integer
                            token:
                              description: Resources is an amount of CPU and memory.
                              properties:
                                cpu:
                                  maxLength: 40
                                  pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                                  x-kubernetes-preserve-unknown-fields: true
                                memory:
                                  maxLength: 40
                                  pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                                  x-kubernetes-int-or-string: true
                              type: object
                          required:
                          - name
                          - qosClass
                          type: object
                        type: array
                      total:
                        description: Total is what the anchor and the members have
                          been granted together.
                        properties:
                          cpu:
                            maxLength: 40
                            pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-preserve-unknown-fields: true
                          memory:
                            maxLength: 40
                            pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                        type: object
                    type: object
                  resize:
                    description: Resize is how far its anchor has come, with spec.replica.nextBudget
                      or with the reservation.
                    properties:
                      budget:
                        description: Budget is a declared replica's next.
                        properties:
                          cpu:
                            maxLength: 40
                            pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-preserve-unknown-fields: true
                          memory:
                            maxLength: 40
                            pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                        type: object
                      phase:
                        description: ResizePhase is how far an AnchorResize has come.
                        type: string
                      refusal:
                        description: Refusal says why the last try has failed. It
                          stays until a try succeeds.
                        type: string
                      since:
                        description: Since is when the phase began.
                        format: date-time
                        type: string
                    required:
                    - phase
                    - since
                    type: object
                  scheduledAt:
                    description: ScheduledAt is when it first had a node.
                    format: date-time
                    type: string
                  versions:
                    items:
                      description: ReplicaVersion is how one of a set's revisions
                        does in one replica.
                      properties:
                        faults:
                          description: |-
                            Faults counts its restarts, its OOM kills and the times that it lost
                            readiness, apart from those that the node or the cluster was to blame for.
                          format: int32
                          type: integer
                        lastFault:
                          description: LastFault describes the latest.
                          type: string
                        listed:
                          description: Listed is set if the endpoints of its Service
                            have that Pod.
                          type: boolean
                        live:
                          description: Live is set if that Pod has the label polypod.io/live.
                          type: boolean
                        name:
                          type: string
                        onlyUnready:
                          description: OnlyUnready is set if that Pod runs and stays
                            up, and all that it lacks is readiness.
                          type: boolean
                        pod:
                          description: Pod is how its Pod was last seen, against which
                            the next fault will show.
                          properties:
                            oomKills:
                              description: OOMKills are those of its version, as the
                                agent counts them.
                              format: int64
                              type: integer
                            readySince:
                              description: ReadySince is absent unless all its containers
                                are ready.
                              format: date-time
                              type: string
                            restarts:
                              description: Restarts are those of all its containers.
                              format: int32
                              type: integer
                            uid:
                              type: string
                          required:
                          - uid
                          type: object
                        problem:
                          description: |-
                            Problem says why users could not move to it: it has no Pod that is Ready,
                            stays up and has the right size.
                          type: string
                        reachable:
                          description: Reachable is set once every proxy has had the
                            time to learn of that Pod.
                          type: boolean
                        reason:
                          description: |-
                            Reason is the kubelet's word for why that Pod does not run, such as OOMKilled or
                            ImagePullBackOff, if it will take more than time.
                          type: string
                        serving:
                          description: Serving is set if it has a Ready Pod that the
                            set's Services select.
                          type: boolean
                        stranded:
                          description: |-
                            Stranded is set if it has users, and the node that has run it no longer can.
                            The set then replaces the replica.
                          type: boolean
                        unplaced:
                          description: Unplaced is set if its Pod runs outside the
                            replica's cgroup, and a new one would not.
                          type: boolean
                        unreadyAt:
                          description: |-
                            UnreadyAt is set for a few seconds after it has lost readiness, until it is
                            known whether the node is to blame.
                          format: date-time
                          type: string
                        unschedulable:
                          description: Unschedulable is set if its Pod has waited
                            in vain for the replica's node.
                          type: boolean
                      required:
                      - name
                      type: object
                    type: array
                type: object
              report:
                description: Report is the node's progress in applying status.accepted
                  and carrying out status.order.
                properties:
                  accepted:
                    description: Accepted is the revision of status.accepted that
                      the agent has in force.
                    format: int64
                    type: integer
                  anchor:
                    description: Anchor is the name of the anchor Pod that the report
                      is about.
                    type: string
                  begun:
                    description: |-
                      Begun is the order's id, once the agent has admitted its step and grown
                      the destination.
                    type: string
                  budget:
                    description: Budget is the one that the agent has in force.
                    properties:
                      cpu:
                        maxLength: 40
                        pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                        x-kubernetes-preserve-unknown-fields: true
                      memory:
                        maxLength: 40
                        pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                        x-kubernetes-int-or-string: true
                    type: object
                  conditions:
                    description: Conditions are the agent's.
                    items:
                      description: Condition contains details for one aspect of the
                        current state of this API Resource.
                      properties:
                        lastTransitionTime:
                          description: |-
                            lastTransitionTime is the last time the condition transitioned from one status to another.
                            This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                          format: date-time
                          type: string
                        message:
                          description: |-
                            message is a human readable message indicating details about the transition.
                            This may be an empty string.
                          maxLength: 32768
                          type: string
                        observedGeneration:
                          description: |-
                            observedGeneration represents the .metadata.generation that the condition was set based upon.
                            For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                            with respect to the current state of the instance.
                          format: int64
                          minimum: 0
                          type: integer
                        reason:
                          description: |-
                            reason contains a programmatic identifier indicating the reason for the condition's last transition.
                            Producers of specific condition types may define expected values and meanings for this field,
                            and whether the values are considered a guaranteed API.
                            The value should be a CamelCase string.
                            This field may not be empty.
                          maxLength: 1024
                          minLength: 1
                          pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                          type: string
                        status:
                          description: status of the condition, one of True, False,
                            Unknown.
                          enum:
                          - "True"
                          - "False"
                          - Unknown
                          type: string
                        type:
                          description: type of condition in CamelCase or in foo.example.com/CamelCase.
                          maxLength: 316
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                          type: string
                      required:
                      - lastTransitionTime
                      - message
                      - reason
                      - status
                      - type
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - type
                    x-kubernetes-list-type: map
                  done:
                    description: |-
                      Done is the id of the last order to have ended. The counts in the status
                      include an order's effect from then on, and not before.
                    type: string
                  heartbeats:
                    description: |-
                      Heartbeats is set if the node role renews a Lease named after its node.
                      The report is then not trusted while that Lease has expired.
                    type: boolean
                  neededBytes:
                    description: NeededBytes is, in a measured replica, the budget
                      with which the agent would take what it has refused.
                    format: int64
                    type: integer
                  problem:
                    description: Problem says what the node is waiting for.
                    type: string
                  sizes:
                    description: Sizes are those that the agent has worked out for
                      a measured replica.
                    properties:
                      revisions:
                        description: Revisions leaves out any that has not been measured.
                        items:
                          description: MeasuredSize is the private memory that one
                            revision needs, with a margin above its peak.
                          properties:
                            baseBytes:
                              format: int64
                              type: integer
                            name:
                              type: string
                            perUserBytes:
                              format: int64
                              type: integer
                          required:
                          - name
                          type: object
                        type: array
                      sharedBytes:
                        description: SharedBytes is for the pages that they have in
                          common.
                        format: int64
                        type: integer
                    type: object
                  usage:
                    description: Usage is what the agent has measured.
                    properties:
                      recommendedSharedBytes:
                        description: RecommendedSharedBytes is a value for spec.sharedMemory.
                        format: int64
                        type: integer
                      sharedBytes:
                        description: SharedBytes is the memory that the versions'
                          common libraries take.
                        format: int64
                        type: integer
                      sharedEvidence:
                        description: SharedEvidence says what that rests on, or what
                          is lacking.
                        type: string
                      time:
                        description: Time is when it was measured.
                        format: date-time
                        type: string
                      versions:
                        items:
                          description: VersionUsage is what one version uses, and
                            the sizes that would suit it.
                          properties:
                            memoryBytes:
                              description: MemoryBytes is what the kernel bills to
                                its containers.
                              format: int64
                              type: integer
                            name:
                              type: string
                            recommendedCPU:
                              description: RecommendedCPU is in millicores.
                              properties:
                                base:
                                  format: int64
                                  type: integer
                                evidence:
                                  description: Evidence says what they rest on, or
                                    what is lacking.
                                  type: string
                                perUser:
                                  format: int64
                                  type: integer
                              type: object
                            recommendedMemory:
                              description: RecommendedMemory is in bytes.
                              properties:
                                base:
                                  format: int64
                                  type: integer
                                evidence:
                                  description: Evidence says what they rest on, or
                                    what is lacking.
                                  type: string
                                perUser:
                                  format: int64
                                  type: integer
                              type: object
                          required:
                          - name
                          type: object
                        type: array
                    required:
                    - time
                    type: object
                  waitsForMemory:
                    description: WaitsForMemory is set if that is memory which some
                      version holds beyond its size.
                    type: boolean
                type: object
              revision:
                description: Revision is the agent's, which rises with every change.
                format: int64
                type: integer
              search:
                description: Search is set while the anchor is being moved to a node
                  that can run the members too.
                properties:
                  tried:
                    description: Tried are the nodes that the next anchor avoids.
                    items:
                      type: string
                    type: array
                  why:
                    description: Why is what the scheduler said of the member on the
                      last of them.
                    type: string
                required:
                - tried
                - why
                type: object
              slots:
                default: 0
                description: |-
                  Slots is how many more users fit, on whichever version, while a
                  migration stays possible.
                format: int64
                type: integer
              step:
                description: |-
                  Step is the step that is open at the agent. Its id is the order's, followed
                  by the anchor's name.
                properties:
                  beginTime:
                    format: date-time
                    type: string
                  from:
                    type: string
                  id:
                    type: string
                  to:
                    type: string
                  users:
                    format: int64
                    type: integer
                required:
                - beginTime
                - from
                - id
                - to
                - users
                type: object
              strays:
                description: |-
                  Strays are containers that count against the budget but serve no version:
                  a second Pod of one, or the Pod of one that has been removed.
                items:
                  description: Instance is the managed container of one member Pod.
                  properties:
                    containerID:
                      type: string
                    limits:
                      description: |-
                        Limits are read from its cgroup, without any loan of CPU. An absent one
                        is unlimited.
                      properties:
                        cpu:
                          maxLength: 40
                          pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                          x-kubernetes-preserve-unknown-fields: true
                        memory:
                          maxLength: 40
                          pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                          x-kubernetes-int-or-string: true
                      type: object
                    outdated:
                      description: Outdated is set, under Restart, if its Pod should
                        be replaced.
                      type: boolean
                    placeable:
                      description: Placeable is set if it is not placed, and would
                        be if it were started again.
                      type: boolean
                    placed:
                      description: Placed is set if it is inside the PolyPod's cgroup.
                      type: boolean
                    podName:
                      type: string
                    podUID:
                      type: string
                    running:
                      type: boolean
                  required:
                  - containerID
                  - placed
                  - podName
                  - podUID
                  - running
                  type: object
                type: array
              users:
                description: Users sums up the current counts, for display.
                type: string
              versions:
                description: Versions have each version's current count, its size,
                  its slots and its containers.
                items:
                  description: VersionStatus is what one version is now.
                  properties:
                    allocated:
                      description: Allocated is what the version is charged.
                      properties:
                        cpu:
                          maxLength: 40
                          pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                          x-kubernetes-preserve-unknown-fields: true
                        memory:
                          maxLength: 40
                          pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                          x-kubernetes-int-or-string: true
                      type: object
                    deferred:
                      description: Deferred is set while its memory usage keeps it
                        from shrinking.
                      type: boolean
                    desired:
                      description: Desired is the size that the count, and any open
                        step, call for.
                      properties:
                        cpu:
                          maxLength: 40
                          pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                          x-kubernetes-preserve-unknown-fields: true
                        memory:
                          maxLength: 40
                          pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                          x-kubernetes-int-or-string: true
                      type: object
                    instances:
                      items:
                        description: Instance is the managed container of one member
                          Pod.
                        properties:
                          containerID:
                            type: string
                          limits:
                            description: |-
                              Limits are read from its cgroup, without any loan of CPU. An absent one
                              is unlimited.
                            properties:
                              cpu:
                                maxLength: 40
                                pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                                x-kubernetes-preserve-unknown-fields: true
                              memory:
                                maxLength: 40
                                pattern: ^[0-9.]{1,24}( ?[a-zA-Z]{1,5}|[eE][-+]?[0-9]{1,2})?$
                                x-kubernetes-int-or-string: true
                            type: object
                          outdated:
                            description: Outdated is set, under Restart, if its Pod
                              should be replaced.
                            type: boolean
                          placeable:
                            description: Placeable is set if it is not placed, and
                              would be if it were started again.
                            type: boolean
                          placed:
                            description: Placed is set if it is inside the PolyPod's
                              cgroup.
                            type: boolean
                          podName:
                            type: string
                          podUID:
                            type: string
                          running:
                            type: boolean
                        required:
                        - containerID
                        - placed
                        - podName
                        - podUID
                        - running
                        type: object
                      type: array
                    largestStep:
                      description: LargestStep is the largest step to the partner
                        that would be admitted.
                      format: int64
                      type: integer
                    name:
                      type: string
                    oomKills:
                      description: OOMKills counts its processes that were killed
                        for memory since the agent started.
                      format: int64
                      type: integer
                    partner:
                      description: Partner is the version that Slots and LargestStep
                        refer to.
                      type: string
                    slots:
                      description: Slots is how many more users fit while a migration
                        stays possible.
                      format: int64
                      type: integer
                    users:
                      description: Users is the current count. An open step has not
                        changed it yet.
                      format: int64
                      type: integer
                  required:
                  - name
                  - users
                  type: object
                type: array
              waitingSince:
                description: |-
                  WaitingSince is when the PolyPod began to wait for something other than an
                  order. The progress deadline counts from then.
                format: date-time
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: 'metadata.name begins the names of Services: use up to 61 lower-case
            letters, digits and dashes, a letter first'
          rule: self.metadata.name.matches('^[a-z]([-a-z0-9]{0,59}[a-z0-9])?$')
        - message: NAME-VERSION names a Service, and must fit in 63 characters
          rule: self.spec.versions.all(v, size(self.metadata.name) + size(v.name)
            < 63)
    selectableFields:
    - jsonPath: .status.node
    - jsonPath: .spec.replica.set
    served: true
    storage: true
    subresources:
      scale:
        specReplicasPath: .spec.replica.scale
        statusReplicasPath: .status.replica.scale
      status: {}

package cluster

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/api/v1alpha1"
)

var errRefused = errors.New("refused")

// NewWebhookClient returns a client that goes only to the address it is given.
func NewWebhookClient() *http.Client {
	return &http.Client{
		Timeout:       30 * time.Second,
		Transport:     &http.Transport{DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// beginHandover is the point of no return: from here users may have moved, and
// only the handover can say that they have not.
func (s *pass) beginHandover() {
	if s.p.Spec.Handover.Webhook == nil && !s.p.Spec.Handover.Manual {
		s.enter(v1alpha1.PhaseCommitting)
		return
	}
	s.enter(v1alpha1.PhaseHandingOver)
	s.waiting = "the handover begins"
}

func (s *pass) handOver(ctx context.Context, order *v1alpha1.Order) {
	var err error
	key := client.ObjectKeyFromObject(s.p)
	moved, _ := s.moved.Load(key)
	switch webhook := s.p.Spec.Handover.Webhook; {
	case moved == order.ID: // a refusal that came during the call is too late
	case s.p.Annotations[v1alpha1.AnnotationRefuse] == order.ID:
		err = fmt.Errorf("%w by hand", errRefused)
	case s.p.Annotations[v1alpha1.AnnotationApprove] == order.ID:
	case s.unprepared(order) != "":
		err = errors.New(s.unprepared(order))
	case webhook == nil:
		err = fmt.Errorf(`move them, then run "polypod approve %s --namespace %s --step %s"`, s.p.Name, s.p.Namespace, order.ID)
	default:
		if err = s.try("webhook", func() error { return s.call(ctx, webhook, order) }); err == nil {
			s.moved.Store(key, order.ID)
		}
	}

	switch {
	case err == nil:
		s.enter(v1alpha1.PhaseCommitting)
	case errors.Is(err, errRefused):
		s.enter(v1alpha1.PhaseAborting)
		// A newer target has not been refused.
		if order.Target == s.target(order.To) {
			s.status.Refusal = &v1alpha1.Refusal{Generation: s.p.Generation, Message: clip(fmt.Sprintf("%s, was %v", summary(order), err))}
		}
	default:
		s.waiting = err.Error()
		return
	}
	// The last answer must not be taken for the next step's.
	s.retries.set(key, "webhook", failure{})
}

func (s *pass) call(ctx context.Context, webhook *v1alpha1.Webhook, order *v1alpha1.Order) error {
	var service corev1.Service
	if err := s.Client.Get(ctx, client.ObjectKey{Namespace: s.p.Namespace, Name: webhook.Service}, &service); err != nil {
		return fmt.Errorf("the webhook's Service: %w", err)
	}
	host, err := address(&service, webhook.Port)
	if err != nil {
		return err
	}
	return s.post(ctx, host, webhook.Path, order)
}

func (s *pass) post(ctx context.Context, host, path string, order *v1alpha1.Order) error {
	body, err := json.Marshal(v1alpha1.HandoverRequest{
		APIVersion: v1alpha1.GroupVersion.String(), Namespace: s.p.Namespace, Name: s.p.Name,
		Step: v1alpha1.HandoverStep{ID: order.ID, From: order.From, To: order.To, Users: order.Users},
	})
	if err != nil {
		return err
	}
	target := url.URL{Scheme: "http", Host: host, Path: path}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := s.Webhooks.Do(req)
	if err != nil {
		return fmt.Errorf("the webhook does not answer: %w", err)
	}
	defer resp.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(resp.Body, 200)) // the status code is what counts
	switch resp.StatusCode {
	case http.StatusOK, http.StatusNoContent:
		return nil
	case http.StatusConflict:
		return fmt.Errorf("%w by the webhook: %q", errRefused, bytes.TrimSpace(answer))
	}
	return fmt.Errorf("the webhook answered %d %q", resp.StatusCode, bytes.TrimSpace(answer))
}

// address returns where a webhook listens. The Service must select Pods, or
// the author of a PolyPod could aim the controller at any host.
func address(service *corev1.Service, port int32) (string, error) {
	spec := service.Spec
	if net.ParseIP(spec.ClusterIP) == nil || len(spec.Selector) == 0 || len(spec.Ports) == 0 {
		return "", fmt.Errorf("the webhook's Service %s needs a cluster IP, a selector and a port", service.Name)
	}
	// Under IPVS, any other port of a cluster IP is the node's own.
	if port = cmp.Or(port, spec.Ports[0].Port); !slices.ContainsFunc(spec.Ports, func(p corev1.ServicePort) bool { return p.Port == port }) {
		return "", fmt.Errorf("the webhook's Service %s has no port %d", service.Name, port)
	}
	return net.JoinHostPort(spec.ClusterIP, fmt.Sprint(port)), nil
}

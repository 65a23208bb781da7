package admission

import (
	"context"
	"crypto/tls"
	"errors"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/polypod/polypod/controller/internal/kube"
	"github.com/polypod/polypod/internal/semantic"
)

const (
	lifetime = 10 * 365 * 24 * time.Hour
	// renewBefore is how long before its end a certificate is replaced.
	renewBefore = lifetime / 10
)

// keeper keeps a valid certificate in the Secret, and has the API server trust it. Each
// replica has one. If two write at once, the loser takes the winner's.
type keeper struct {
	name   client.ObjectKey
	cache  client.Reader
	writer client.Writer

	served atomic.Pointer[tls.Certificate]
}

func (k *keeper) certificate() (*tls.Certificate, error) {
	if served := k.served.Load(); served != nil {
		return served, nil
	}
	return nil, errors.New("the API server has yet to be given the webhook's certificate")
}

func (k *keeper) Reconcile(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	var secret corev1.Secret
	if err := k.cache.Get(ctx, k.name, &secret); err != nil {
		return ctrl.Result{}, err
	}
	chain, host := secret.Data[corev1.TLSCertKey], k.name.Name+"."+k.name.Namespace+".svc"
	pair, err := tls.X509KeyPair(chain, secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil || time.Until(pair.Leaf.NotAfter) < renewBefore || pair.Leaf.VerifyHostname(host) != nil {
		return ctrl.Result{}, k.renew(ctx, &secret, host)
	}
	if err := k.trust(ctx, chain); err != nil {
		return ctrl.Result{}, err
	}
	k.served.Store(&pair)
	return ctrl.Result{RequeueAfter: 24 * time.Hour}, nil
}

// renew leaves it to the watch to bring the new certificate.
func (k *keeper) renew(ctx context.Context, secret *corev1.Secret, host string) error {
	chain, key, err := cert.GenerateSelfSignedCertKeyWithOptions(cert.SelfSignedCertKeyOptions{Host: host, MaxAge: lifetime})
	if err != nil {
		return err
	}
	renewed := secret.DeepCopy()
	renewed.Data = map[string][]byte{corev1.TLSCertKey: chain, corev1.TLSPrivateKeyKey: key}
	if err := k.writer.Patch(ctx, renewed, client.MergeFromWithOptions(secret, client.MergeFromWithOptimisticLock{})); !kube.IsOutdated(err) {
		return err
	}
	return nil
}

// trust gives the configuration a chain, which ends in its CA.
func (k *keeper) trust(ctx context.Context, chain []byte) error {
	var before admissionv1.ValidatingWebhookConfiguration
	if err := k.cache.Get(ctx, client.ObjectKey{Name: k.name.Name}, &before); err != nil {
		return err
	}
	after := before.DeepCopy()
	for i := range after.Webhooks {
		after.Webhooks[i].ClientConfig.CABundle = chain
	}
	if semantic.Equal(before.Webhooks, after.Webhooks) {
		return nil
	}
	return k.writer.Patch(ctx, after, client.StrategicMergeFrom(&before))
}

package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	pb "github.com/polypod/polypod/api/v1alpha1/agentpb"
)

// family describes the series of one name.
type family struct {
	desc   *prometheus.Desc
	labels []string
	// places are where each label goes, since Prometheus wants them sorted.
	places []int
}

var descs []*prometheus.Desc

func node(name, help string, labels ...string) *family {
	f := &family{desc: prometheus.NewDesc("polypod_"+name, help, labels, nil), labels: labels}
	for _, label := range labels {
		f.places = append(f.places, slices.Index(slices.Sorted(slices.Values(labels)), label))
	}
	descs = append(descs, f.desc)
	return f
}

func polypod(name, help string, labels ...string) *family {
	return node(name, help, append([]string{"namespace", "polypod"}, labels...)...)
}

// series is a prometheus.Metric that shares its labels with the rest of its
// scrape. A constant metric makes its own, which takes a fifth of a scrape.
type series struct {
	*family
	pairs   []*dto.LabelPair
	value   float64
	counter bool
}

func (s *series) Desc() *prometheus.Desc { return s.desc }

func (s *series) Write(out *dto.Metric) error {
	if out.Label = s.pairs; s.counter {
		out.Counter = &dto.Counter{Value: &s.value}
	} else {
		out.Gauge = &dto.Gauge{Value: &s.value}
	}
	return nil
}

// emitter sends series whose labels start with a common prefix.
type emitter struct {
	ch     chan<- prometheus.Metric
	prefix []*dto.LabelPair
	pairs  map[[2]string]*dto.LabelPair
}

func newEmitter(ch chan<- prometheus.Metric) emitter {
	return emitter{ch: ch, pairs: map[[2]string]*dto.LabelPair{}}
}

// within returns an emitter of one PolyPod's series.
func (e emitter) within(namespace, name string) emitter {
	e.prefix = []*dto.LabelPair{e.pair("namespace", namespace), e.pair("polypod", name)}
	return e
}

func (e emitter) pair(name, value string) *dto.LabelPair {
	pair := e.pairs[[2]string{name, value}]
	if pair == nil {
		pair = &dto.LabelPair{Name: new(name), Value: new(value)}
		e.pairs[[2]string{name, value}] = pair
	}
	return pair
}

func (e emitter) send(s *series, labels []string) {
	s.pairs = make([]*dto.LabelPair, len(s.labels))
	for i, name := range s.labels {
		if i < len(e.prefix) {
			s.pairs[s.places[i]] = e.prefix[i]
		} else {
			s.pairs[s.places[i]] = e.pair(name, labels[i-len(e.prefix)])
		}
	}
	e.ch <- s
}

func (e emitter) gauge(f *family, value float64, labels ...string) {
	e.send(&series{family: f, value: value}, labels)
}

func (e emitter) counter(f *family, value float64, labels ...string) {
	e.send(&series{family: f, value: value, counter: true}, labels)
}

func (e emitter) size(cpu, memory *family, r *pb.Resources, labels ...string) {
	e.gauge(cpu, float64(r.GetMilliCpu())/1000, labels...)
	e.gauge(memory, float64(r.GetMemoryBytes()), labels...)
}

// measured sends nothing for a figure that is missing.
func (e emitter) measured(f *family, value *int64, labels ...string) {
	if value != nil {
		e.gauge(f, float64(*value), labels...)
	}
}

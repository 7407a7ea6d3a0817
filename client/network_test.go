package client

import (
	"maps"
	"testing"
)

func TestWithRegistry(t *testing.T) {
	type routes = map[string]string
	for _, test := range []struct {
		before         routes
		url, authority string
		after          routes
	}{
		{nil, "http://localhost:8420/", "localhost", routes{"localhost": "http://localhost:8420"}},
		{nil, "http://[::1]:9", "localhost", routes{"localhost": "http://[::1]:9"}},
		{nil, "https://Reg.test:8443/acdp", "reg.test", routes{"reg.test": "https://reg.test:8443/acdp"}},
		{routes{"Reg.test": "http://127.0.0.1:9/"}, "http://127.0.0.1:9", "reg.test", routes{"reg.test": "http://127.0.0.1:9"}},
		{routes{"reg.test": "https://10.0.0.5"}, "https://reg.test", "reg.test", routes{"reg.test": "https://10.0.0.5"}},
		{routes{"b.test": "https://c.test"}, "https://a.test", "a.test", routes{"a.test": "https://a.test", "b.test": "https://c.test"}},
		{routes{"localhost": "http://localhost:1"}, "http://localhost:2", "", nil},
		{nil, "http://reg.test", "", nil},
		{nil, "reg.test", "", nil},
	} {
		original := Network{Routes: maps.Clone(test.before)}
		network, authority, err := original.WithRegistry(test.url)
		if authority != test.authority || !maps.Equal(network.Routes, test.after) || !maps.Equal(original.Routes, test.before) {
			t.Errorf("%s with %v: %q, %v, %v", test.url, test.before, authority, network.Routes, err)
		}
		if again, second, _ := network.WithRegistry(test.url); err == nil && (second != authority || !maps.Equal(again.Routes, network.Routes)) {
			t.Errorf("%s with %v: a second call gives %q, %v", test.url, test.before, second, again.Routes)
		}
	}
}

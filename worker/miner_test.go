package worker

import "testing"

func TestOnlyAnAddressThatCanBeDialledIsAdvertised(t *testing.T) {
	for address, good := range map[string]bool{
		"": true, "box-a:3456": true, "[2001:db8::1]:3456": true,
		"box-a": false, ":3456": false, "0.0.0.0:3456": false, "box-a:0": false, "box-a:65536": false, "http://box-a:3456": false,
	} {
		if err := checkAdvertised(address); (err == nil) != good {
			t.Errorf("%q: got %v", address, err)
		}
	}
}

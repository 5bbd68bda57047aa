package cli

import "testing"

func TestEveryRemedyHasTheCommandsWords(t *testing.T) {
	for action, words := range advice {
		if words == "" {
			t.Errorf("remedy %d has no words", action)
		}
	}
}

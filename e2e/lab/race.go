package lab

import "os"

const raceVariable = "GORACE"

// RaceVariables passes the race detector's options on to a program with a bare environment, so that all reports meet in one folder.
func RaceVariables() []string {
	if options := os.Getenv(raceVariable); options != "" {
		return []string{raceVariable + "=" + options}
	}
	return nil
}

// raceSettings does the same for containers. The detector reserves far more address space than a node allows.
func raceSettings() map[string]string {
	if options := os.Getenv(raceVariable); options != "" {
		return map[string]string{"yarn.nodemanager.admin-env." + raceVariable: options, "yarn.nodemanager.vmem-check-enabled": "false"}
	}
	return nil
}

package api

import "strings"

// PortalPage returns a job's address in the portal at tony.portal.url, or "" if that is empty.
func PortalPage(portal, id string) string {
	if portal = strings.TrimRight(portal, "/"); portal == "" {
		return ""
	}
	return portal + "/jobs/" + id
}

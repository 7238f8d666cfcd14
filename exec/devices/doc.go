// Package devices knows the back ends by name, opens each device once, and chooses the default.
package devices

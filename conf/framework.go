package conf

import "slices"

// Frameworks, which select the variables that tasks get. Each has a file in internal/framework.
const (
	TensorFlow = "tensorflow"
	PyTorch    = "pytorch"
	Horovod    = "horovod"
	MXNet      = "mxnet"
	Standalone = "standalone"
	Torchrun   = "torchrun"
	Lightning  = "lightning"
	Accelerate = "accelerate"
	JAX        = "jax"
	XGBoost    = "xgboost"
	Ray        = "ray"
)

// Frameworks lists every framework.
func Frameworks() []string {
	return []string{TensorFlow, PyTorch, Horovod, MXNet, Standalone, Torchrun, Lightning, Accelerate, JAX, XGBoost, Ray}
}

const frameworkKey = "tony.application.framework"

// outlivesFailures is false where every step is collective, so that the survivors of a failure would hang.
func outlivesFailures(framework string) bool {
	return slices.Contains([]string{TensorFlow, MXNet, Standalone, Ray}, framework)
}

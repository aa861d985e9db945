//! ONNX Runtime's execution providers, and the arithmetic that each really uses.

use std::borrow::Cow;

use frnet_core::{Error, Parameters, Result};

/// The value of the parameter `backend` that opens it.
pub const NAME: &str = "onnxruntime";

/// On Ampere and later, TensorRT rounds the products of its "fp32" to TF32's 10 bits. ONNX Runtime
/// has no option against that, so only this variable turns it off.
const TF32_OVERRIDE: &str = "NVIDIA_TF32_OVERRIDE";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    Cpu,
    Cuda,
    TensorRt { fp16: bool },
}

impl Provider {
    /// Those that the parameters allow, the fastest first.
    pub fn choices(parameters: &Parameters) -> Result<Vec<Self>> {
        let precision = &parameters.trt_precision;
        let is_known = ["fp16", "fp32"].iter().any(|known| precision.eq_ignore_ascii_case(known));
        match parameters.onnxruntime_provider.as_str() {
            "cpu" => Ok(vec![Self::Cpu]),
            "cuda" => Ok(vec![Self::Cuda]),
            "tensorrt" if !is_known => {
                Err(Error::Parameter(format!("trt_precision is `{precision}`; use fp16 or fp32")))
            }
            "tensorrt" if uses_tensorrt_fp16(parameters) => {
                Ok(vec![Self::TensorRt { fp16: true }, Self::TensorRt { fp16: false }])
            }
            "tensorrt" => Ok(vec![Self::TensorRt { fp16: false }]),
            name => Err(Error::Parameter(format!(
                "onnxruntime.provider is `{name}`; use cpu, cuda or tensorrt"
            ))),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Cuda => "cuda",
            Self::TensorRt { .. } => "tensorrt",
        }
    }

    pub fn arithmetic(self) -> &'static str {
        match self {
            Self::TensorRt { fp16: true } => "fp16",
            Self::TensorRt { .. }
                if std::env::var_os(TF32_OVERRIDE).is_none_or(|value| value != "0") =>
            {
                "TF32"
            }
            _ => "fp32",
        }
    }
}

/// Whether these parameters let TensorRT compute in fp16, if that passes the proof. That takes a
/// `trt_precision` that is [set](Parameters::is_set): its default is Autoware's, but ours is fp32.
pub fn uses_tensorrt_fp16(parameters: &Parameters) -> bool {
    uses_tensorrt(parameters)
        && parameters.precision != "precise"
        && parameters.is_set("trt_precision")
        && parameters.trt_precision.eq_ignore_ascii_case("fp16")
}

fn uses_tensorrt(parameters: &Parameters) -> bool {
    parameters.backend == NAME && parameters.onnxruntime_provider == "tensorrt"
}

/// Makes `trt_precision` say what runs, so that parameters which are saved and loaded run the same.
pub fn with_true_precision(parameters: &Parameters) -> Cow<'_, Parameters> {
    let mut parameters = Cow::Borrowed(parameters);
    if uses_tensorrt(&parameters) && !parameters.is_set("trt_precision") {
        parameters.to_mut().trt_precision = "fp32".into();
    }
    parameters
}

/// Turns TensorRT's TF32 off, unless the user has chosen, or other threads may be reading the environment.
#[allow(unsafe_code)]
pub fn prepare_environment(parameters: &Parameters) {
    let is_alone =
        || std::fs::read_dir("/proc/self/task").is_ok_and(|threads| threads.count() == 1);
    if uses_tensorrt(parameters) && std::env::var_os(TF32_OVERRIDE).is_none() && is_alone() {
        // SAFETY: this is the process's only thread.
        unsafe { std::env::set_var(TF32_OVERRIDE, "0") };
    }
}

#[cfg(test)]
mod tests {
    use frnet_core::Value;

    use super::*;

    fn parameters(precision: Option<&str>) -> Parameters {
        let mut parameters = Parameters::default();
        parameters.backend = "onnxruntime".into();
        parameters.onnxruntime_provider = "tensorrt".into();
        if let Some(precision) = precision {
            parameters.set("trt_precision", &Value::String(precision.into())).unwrap();
        }
        parameters
    }

    #[test]
    fn fp16_must_be_asked_for() {
        for (precision, fp16) in
            [(None, false), (Some("fp32"), false), (Some("fp16"), true), (Some("FP16"), true)]
        {
            let given = parameters(precision);
            let reloaded = parameters(Some(&with_true_precision(&given).trt_precision));
            for parameters in [given, reloaded] {
                let choices = Provider::choices(&parameters).unwrap();
                assert_eq!(choices[0], Provider::TensorRt { fp16 }, "{precision:?}");
                assert_eq!(choices.last(), Some(&Provider::TensorRt { fp16: false }));
                assert_eq!(uses_tensorrt_fp16(&parameters), fp16, "{precision:?}");
            }
        }
        let refusal = Provider::choices(&parameters(Some("int8"))).unwrap_err().to_string();
        assert!(refusal.contains("`int8`; use fp16 or fp32"), "{refusal}");
    }

    #[test]
    fn precise_wins_over_autowares_fp16() {
        let mut parameters = parameters(Some("fp16"));
        parameters.precision = "precise".into();
        assert_eq!(Provider::choices(&parameters).unwrap(), [Provider::TensorRt { fp16: false }]);
    }
}

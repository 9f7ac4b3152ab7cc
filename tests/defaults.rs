//! Rust's defaults are Python's. `tests/test_same_defaults.py` holds Python to the same file.

use std::fmt::Debug;

use leansvm::*;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

fn check<T: DeserializeOwned + Default + PartialEq + Debug>(python: &mut Map<String, Value>, name: &str) {
    let params = python.remove(name).unwrap_or_else(|| panic!("Python has no {name}"));
    assert_eq!(serde_json::from_value::<T>(params).unwrap(), T::default(), "{name}");
}

#[test]
fn every_estimator_has_the_defaults_of_python() {
    let python = &mut serde_json::from_str(include_str!("fixtures/defaults.json")).unwrap();
    check::<LeanRegressor>(python, "LeanRegressor");
    check::<LeanClassifier>(python, "LeanClassifier");
    check::<NuLpr>(python, "NuLPR");
    check::<Lpr>(python, "LPR");
    check::<QuantileLpr>(python, "QuantileLPR");
    check::<NearestPointSvc>(python, "NearestPointSVC");
    check::<Svc>(python, "SVC");
    check::<NuSvc>(python, "NuSVC");
    check::<Svr>(python, "SVR");
    check::<NuSvr>(python, "NuSVR");
    check::<OneClassSvm>(python, "OneClassSVM");
    check::<HullDistance>(python, "hull_distance");
    check::<Kernel>(python, "kernel_matrix");
    assert!(python.is_empty(), "not compared: {:?}", python.keys().collect::<Vec<_>>());
}

//! Fits a noisy sine and saves the model, which Python and the command line can then load.
//!
//!     cargo run --release --example fit_and_save -- sine.safetensors

use leansvm::ndarray::{Array1, Axis};
use leansvm::{Kernel, NuLpr, Regressor};

fn main() -> leansvm::Result<()> {
    let x = Array1::linspace(0.0, 6.0, 200).insert_axis(Axis(1));
    let y = x.column(0).mapv(|x: f64| x.sin() + 0.1 * (97.0 * x).cos());
    let model = NuLpr { nu: 0.2, kernel: Kernel::rbf(0.5), ..NuLpr::default() }.fit(&x, &y)?;
    println!("{} terms, gap {:.1e}", model.support().len(), model.report().gap);
    std::env::args().nth(1).map_or(Ok(()), |path| model.save(path))
}

//! Opens a run, which may still be going, and forecasts the next iteration of each job.
//!
//! `cargo run --release --example forecast demo/example`

use smart::forecast::Forecaster;
use smart::forecast::kinds::Mean;
use smart::{Config, Error, Pipeline, Processes};

fn main() -> Result<(), Error> {
    let run = std::env::args().nth(1).ok_or_else(|| Error::bad_input("name a run's folder"))?;
    let config = Config::default();
    let processes = Processes::alone(1);

    for history in Pipeline::new(&config, &processes).histories(&run)? {
        let past = history.past();

        // A trained `smart_train::Model` has a `forecaster` too, and `histories` with the network.
        let mut forecaster = Mean { horizon: 1 };
        forecaster.observe(past)?;
        let forecast = forecaster.forecast(past)?;

        let slowest_ns = forecast.steps[0].iter().copied().fold(0.0, f64::max);
        println!(
            "{}: after {} iterations, the slowest rank's next one takes {:.4} ms",
            past.name(),
            past.len(),
            slowest_ns / 1e6
        );
    }
    Ok(())
}

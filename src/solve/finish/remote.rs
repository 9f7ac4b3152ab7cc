//! Passes over partitions that other processes hold. Queries and answers travel as CBOR.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::pass::{Passes, Query, Sums};
use crate::runtime::error::{Result, invalid};

/// Every message starts with this, so that a worker with another release says so.
const VERSION: &[u8] = concat!(env!("CARGO_PKG_VERSION"), "\n").as_bytes();

/// `exchange` gives the queries to [`answer`] for every partition, and adds the answers with [`add`].
pub(crate) struct Remote<F> {
    pub columns: usize,
    pub exchange: F,
}

impl<F: Fn(&[u8]) -> Result<Vec<u8>>> Passes for Remote<F> {
    fn columns(&self) -> usize {
        self.columns
    }

    fn run(&self, queries: &[Query]) -> Result<Vec<Sums>> {
        decode(&(self.exchange)(&encode(&queries)?)?)
    }
}

pub(crate) fn answer(partition: &dyn Passes, queries: &[u8]) -> Result<Vec<u8>> {
    encode(&partition.run(&decode::<Vec<Query>>(queries)?)?)
}

/// Adds answers in the order given.
pub(crate) fn add(answers: &[&[u8]]) -> Result<Vec<u8>> {
    let mut totals: Vec<Sums> = answers.first().map_or(Ok(Vec::new()), |first| decode(first))?;
    for answer in answers.iter().skip(1) {
        Sums::merge(&mut totals, decode(answer)?);
    }
    encode(&totals)
}

pub(crate) fn encode(message: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = VERSION.to_vec();
    ciborium::into_writer(message, &mut bytes).map_err(|error| invalid("a pass's message", error))?;
    Ok(bytes)
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let strange = || invalid("leansvm", "must be the same release on every worker as on the client");
    ciborium::from_reader(bytes.strip_prefix(VERSION).ok_or_else(strange)?).map_err(|_| strange())
}

//! A handler of WASI 0.3's release candidate, which performs its path after a short wait.

use wasip3_candidate::http::types::{ErrorCode, Fields, Request, Response};
use wasip3_candidate::{wit_bindgen, wit_future, wit_stream};

struct Candidate;
wasip3_candidate::http::service::export!(Candidate with_types_in wasip3_candidate);

impl wasip3_candidate::exports::http::handler::Guest for Candidate {
    async fn handle(request: Request) -> Result<Response, ErrorCode> {
        wasip3_candidate::clocks::monotonic_clock::wait_for(1000).await;
        let answer = interfaces::perform(&request.get_path_with_query().unwrap()[1..]);
        let (mut output, body) = wit_stream::new();
        wit_bindgen::spawn(async move { _ = output.write_all(answer.into()).await });
        Ok(Response::new(Fields::new(), Some(body), wit_future::new(|| Ok(None)).1).0)
    }
}

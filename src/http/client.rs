//! The other end of /admin, for the command line.

use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use http::header::HOST;
use http::{Method, Request};
use http_body_util::{BodyExt, Full};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use super::admin::{JOBS, WarmRequest};
use crate::cache::Progress;

const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error(
        "no node answers at {0}: {1}; start one with `levee serve`, or name its configuration with --config"
    )]
    Unreachable(SocketAddr, String),
    #[error("what answers at {0} is not Levee")]
    Stranger(SocketAddr),
    #[error("{0}")]
    Refused(String),
}

pub struct AdminClient(pub SocketAddr);

impl AdminClient {
    pub async fn warm(&self, request: &WarmRequest) -> Result<Progress, ClientError> {
        let body = serde_json::to_vec(request).expect("strings and numbers serialize");
        self.send(Method::POST, "/admin/warm", body).await
    }

    pub async fn progress(&self, job: u64) -> Result<Progress, ClientError> {
        self.send(Method::GET, &format!("{JOBS}{job}"), Vec::new()).await
    }

    pub async fn cancel(&self, job: u64) -> Result<Progress, ClientError> {
        self.send(Method::DELETE, &format!("{JOBS}{job}"), Vec::new()).await
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        body: Vec<u8>,
    ) -> Result<Progress, ClientError> {
        #[derive(serde::Deserialize)]
        #[serde(untagged)]
        enum Reply {
            Job(Progress),
            Problem { message: String },
        }
        let exchange = async {
            let request =
                Request::builder().method(method).uri(path).header(HOST, self.0.to_string());
            let socket = TokioIo::new(TcpStream::connect(self.0).await?);
            let (mut sender, connection) = hyper::client::conn::http1::handshake(socket).await?;
            tokio::spawn(connection);
            let response = sender.send_request(request.body(Full::<Bytes>::from(body))?).await?;
            anyhow::Ok(response.into_body().collect().await?.to_bytes())
        };
        let reply = async { tokio::time::timeout(TIMEOUT, exchange).await? }.await;
        let reply = reply.map_err(|error| ClientError::Unreachable(self.0, error.to_string()))?;
        match serde_json::from_slice(&reply).or(Err(ClientError::Stranger(self.0)))? {
            Reply::Job(progress) => Ok(progress),
            Reply::Problem { message } => Err(ClientError::Refused(message)),
        }
    }
}

//! nginx and Varnish as caches in front of an origin.

use anyhow::Result;

use super::{Launch, Server};

/// Varnish's counterpart of turning the access log off: the records that a hit would write.
const VARNISH_LOG_MASK: &str = "vsl_mask=-ReqStart,-ReqMethod,-ReqURL,-ReqProtocol,-ReqHeader,\
    -ReqUnset,-ReqAcct,-RespProtocol,-RespStatus,-RespReason,-RespHeader,-RespUnset,-VCL_call,\
    -VCL_return,-VCL_use,-Timestamp,-Hit,-Filters,-Link";

/// Tuned for hits on one core.
pub async fn nginx(origin: &Server, core: Option<usize>) -> Result<Server> {
    let launch = Launch::new("nginx", core)?.unprivileged()?;
    let configuration = include_str!("nginx.conf")
        .replace("@LISTEN@", &launch.address.to_string())
        .replace("@ORIGIN@", &origin.address.to_string());
    let mut nginx = launch.command("nginx");
    nginx.arg("-p").arg(launch.directory());
    nginx.arg("-c").arg(launch.write("nginx.conf", configuration)?);
    launch.start(nginx).await
}

/// Tuned for hits on one core.
pub async fn tuned_varnish(origin: &Server, core: Option<usize>) -> Result<Server> {
    // One pool for one core, with a thread ready for every connection.
    let parameters = ["thread_pools=1", "thread_pool_min=100", VARNISH_LOG_MASK];
    varnish(origin, core, include_str!("varnish.vcl"), &parameters).await
}

/// As it is installed, but for the TTL.
pub async fn stock_varnish(origin: &Server, core: Option<usize>) -> Result<Server> {
    varnish(origin, core, include_str!("varnish-stock.vcl"), &[]).await
}

async fn varnish(
    origin: &Server,
    core: Option<usize>,
    program: &str,
    parameters: &[&str],
) -> Result<Server> {
    let launch = Launch::new("Varnish", core)?.unprivileged()?;
    let program = program.replace("@ORIGIN@", &origin.address.to_string());
    let mut varnish = launch.command("varnishd");
    varnish
        .args(["-F", "-j", "none", "-T", "none", "-s", "malloc,256m"])
        .args(["-a", &launch.address.to_string()])
        .args(parameters.iter().flat_map(|parameter| ["-p", parameter]));
    varnish.arg("-n").arg(launch.directory().join("state"));
    varnish.arg("-f").arg(launch.write("cache.vcl", program)?);
    launch.start(varnish).await
}

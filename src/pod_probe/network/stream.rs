//! A connection's bytes, read with the patience that the kubelet has for simple servers.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll, Waker, ready},
};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

trait Transport: AsyncRead + AsyncWrite + Send {}
impl<T: AsyncRead + AsyncWrite + Send> Transport for T {}

/// Plain and TLS connections share this type, so that the binary holds one copy of each HTTP client for both.
pub(super) struct Stream {
    transport: Pin<Box<dyn Transport>>,
    has_written: bool,
    reader: Option<Waker>,
}

impl Stream {
    pub(super) fn new(transport: impl AsyncRead + AsyncWrite + Send + 'static) -> Self {
        Self { transport: Box::pin(transport), has_written: false, reader: None }
    }
}

impl AsyncRead for Stream {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        // A server such as `nc` answers before it is asked, and hyper refuses an answer that it reads that early.
        if !self.has_written {
            self.reader = Some(cx.waker().clone());
            return Poll::Pending;
        }
        Poll::Ready(match ready!(self.transport.as_mut().poll_read(cx, buffer)) {
            // Many servers close without ending TLS first. hyper still notices a body that is shorter than announced.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(()),
            result => result,
        })
    }
}

impl AsyncWrite for Stream {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.has_written = true;
        if let Some(reader) = self.reader.take() {
            reader.wake();
        }
        self.transport.as_mut().poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.transport.as_mut().poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.transport.as_mut().poll_shutdown(cx)
    }
}

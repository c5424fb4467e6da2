// EVP_CIPHER_CTX_new ends by jumping to OpenSSL's allocator, whose release would be the wrong advice.
// needs: openssl/evp.h
// link: -lcrypto
// run => fails here says=EVP_CIPHER_CTX_free not=OPENSSL_free
#include <openssl/evp.h>
EVP_CIPHER_CTX *volatile context;
int main(void) {
    for (int i = 0; i < 10; i++) context = EVP_CIPHER_CTX_new(); // HERE
    context = NULL;
}
